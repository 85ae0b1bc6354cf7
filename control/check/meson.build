sources = files(
  'approval_db.c',
  'approval_events.c',
  'approval_record.c',
  'approvals.c',
  'approved_destination.c',
  'approved_inspection.c',
  'checks.c',
  'proposed_request.c',
  'tool_call.c',
  'tool_params.c',
  'url_check.c',
  'worker_check.c',
)
needs = [incident_dep, proxy_dep, dependency('gnutls', include_type: 'system')]

check_dep = declare_dependency(
  link_with: static_library('check', sources, implicit_include_directories: false,
                            dependencies: needs),
  dependencies: needs,
)
