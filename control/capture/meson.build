sources = files(run_command('find', '.', '-name', '*.c', '!', '-name', 'main.c', check: true).stdout().split())
needs = [config_dep, store_dep, events_dep, io_dep, threads, dependency('libpcap', include_type: 'system')]

capture_dep = declare_dependency(
  link_with: static_library('capture', sources, dependencies: needs),
  dependencies: needs,
)
