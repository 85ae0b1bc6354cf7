sources = files(run_command('find', '.', '-name', '*.c', '!', '-name', 'main.c', check: true).stdout().split())
needs = [io_dep, config_dep, store_dep, events_dep, threads]

registry_dep = declare_dependency(
  link_with: static_library('registry', sources, dependencies: needs),
  dependencies: needs,
)
