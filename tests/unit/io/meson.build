sources = files('test_mbufs.c', 'test_nic.c', 'test_placement.c', 'test_vouching.c')
test('io', executable('test_io', sources, dependencies: [harness_dep, talk_dep, io_dep]))
