sources = files(
  'denial_fix.c',
  'draft_policy.c',
  'event_actions.c',
  'event_parse.c',
  'explain.c',
  'json_map.c',
  'missing_rule.c',
  'policy_text.c',
  'recent_events.c',
  'rule_summary.c',
  'diff/connection_limits.c',
  'diff/diff.c',
  'diff/exhausted_limits.c',
  'diff/rows.c',
  'diff/simulation.c',
  'suggest/print.c',
  'suggest/rules.c',
  'suggest/run_usage.c',
  'suggest/suggest.c',
  'suggest/tool_calls.c',
)
needs = [check_dep]

advice_dep = declare_dependency(
  link_with: static_library('advice', sources, implicit_include_directories: false,
                            dependencies: needs),
  dependencies: needs,
)
