sources = files(run_command('find', '.', '-name', '*.c', '!', '-name', 'main.c', check: true).stdout().split())
needs = [flow_dep, reply_dep, classify_dep]

gate_dep = declare_dependency(
  link_with: static_library('gate', sources, dependencies: needs),
  dependencies: needs,
)
