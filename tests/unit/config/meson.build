sources = files('fixture.c', 'test_config.c', 'test_digest.c', 'test_inspection.c', 'test_json.c',
                'test_mutations.c', 'test_preset_routes.c', 'test_rule.c', 'test_schema_defaults.c')
test_config = executable('test_config', sources, dependencies: [harness_dep, config_dep],
                         c_args: '-DSCHEMA_PATH="@0@"'.format(config_schema.full_path()))
test('config', test_config, depends: config_schema)
