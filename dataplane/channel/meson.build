sources = files(
  'capture_ring.c',
  'channel.c',
  'model_call.c',
  'query.c',
  'record.c',
  'sandbox_state.c',
)
needs = [policy_dep, dpdk]

channel_dep = declare_dependency(
  link_with: static_library('channel', sources, implicit_include_directories: false,
                            dependencies: needs),
  dependencies: needs,
)
