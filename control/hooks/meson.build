sources = files(
  'attempt.c',
  'helper.c',
  'helper_client.c',
  'ipc.c',
  'load.c',
  'spawn_service.c',
  'webhook.c',
)
needs = [events_dep, host_dep]

hooks_dep = declare_dependency(
  link_with: static_library('hooks', sources, implicit_include_directories: false,
                            dependencies: needs),
  dependencies: needs,
)
