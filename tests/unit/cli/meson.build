sources = files('test_confine.c', 'test_mirror.c', 'test_stall.c')
test('cli', executable('test_cli', sources, dependencies: [harness_dep, cli_dep]))
