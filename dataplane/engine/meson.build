sources = files(run_command('find', '.', '-name', '*.c', '!', '-name', 'main.c', check: true).stdout().split())
needs = [gate_dep]

engine_dep = declare_dependency(
  link_with: static_library('engine', sources, dependencies: needs),
  dependencies: needs,
)
