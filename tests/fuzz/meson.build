sources = files(
  '../unit/proxy/fixture.c',
  'control/api.c',
  'control/config.c',
  'control/gateway.c',
  'control/routes.c',
  'engine/driver.c',
  'engine/exchange.c',
  'engine/fake_ports.c',
  'engine/fake_servers.c',
  'engine/host_parser.c',
  'engine/messages.c',
  'engine/model.c',
  'engine/proxy_steps.c',
  'engine/steps.c',
  'engine/topology.c',
  'parsers/credentials.c',
  'parsers/frames.c',
  'parsers/models.c',
  'parsers/stored.c',
  'parsers/streams.c',
  'proxy/connection.c',
  'quic_encrypt.c',
  'target.c',
  '../unit/engine/fake_proxy.c',
)
needs = [cli_dep, engine_dep, proxy_dep,
         declare_dependency(link_args: '-Wl,--wrap=classifier_create,--wrap=classifier_destroy')]

# tools/fuzz compiles everything with this flag.
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzzer', sources, 'fuzzer.c', dependencies: needs, link_args: '-fsanitize=fuzzer')
else
  kept = executable('test_kept_inputs', sources, 'test_kept_inputs.c', dependencies: [harness_dep, needs],
                    c_args: '-DFUZZ_FOLDER="@0@"'.format(meson.current_source_dir()))
  test('fuzz', kept)
endif
