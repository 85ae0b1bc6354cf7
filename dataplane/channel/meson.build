sources = files(run_command('find', '.', '-name', '*.c', '!', '-name', 'main.c', check: true).stdout().split())
needs = [policy_dep, dpdk]

channel_dep = declare_dependency(
  link_with: static_library('channel', sources, dependencies: needs),
  dependencies: needs,
)
