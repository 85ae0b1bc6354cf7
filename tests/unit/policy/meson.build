sources = files('test_eval.c', 'test_inspected.c', 'test_limits.c', 'test_rules.c', '../config/fixture.c')
test('policy', executable('test_policy', sources, dependencies: [harness_dep, config_dep]))
