sources = files(
  'credential.c',
  'dry_run.c',
  'eval_conn.c',
  'eval_dns.c',
  'eval_request.c',
  'host_pattern.c',
  'infrastructure_names.c',
  'limits.c',
  'match_search.c',
  'noise.c',
  'price.c',
  'request_checks.c',
  'request_match.c',
  'routes.c',
  'rule_allows.c',
  'rule_request.c',
  'rule_set.c',
)
needs = [proto_dep]

policy_dep = declare_dependency(
  link_with: static_library('policy', sources, implicit_include_directories: false,
                            dependencies: needs),
  dependencies: needs,
)
