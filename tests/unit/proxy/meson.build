sources = files(
  'heads.c',
  'model_calls.c',
  'test_blanker.c',
  'test_certificate.c',
  'test_confine.c',
  'test_graphql_lfs.c',
  'test_keys.c',
  'test_model_budget.c',
  'test_model_refusal.c',
  'test_model_tools.c',
  'test_model_usage.c',
  'test_refusal.c',
  'test_secret_forms.c',
  'test_strict_json.c',
  'test_websocket_frame.c',
)
test('proxy', executable('test_proxy', sources, dependencies: [harness_dep, proxy_dep]))
