sources = files(run_command('find', '.', '-name', '*.c', '!', '-name', 'main.c', check: true).stdout().split())
needs = [channel_dep]

sandbox_dep = declare_dependency(
  link_with: static_library('sandbox', sources, dependencies: needs),
  dependencies: needs,
)
