sources = files(
  'heads.c',
  'test_blanker.c',
  'test_graphql_lfs.c',
  'test_keys.c',
  'test_refusal.c',
  'test_secret_forms.c',
  'test_websocket_frame.c',
)
test('proxy', executable('test_proxy', sources, dependencies: [harness_dep, proxy_dep]))
