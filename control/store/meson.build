sources = files(run_command('find', '.', '-name', '*.c', '!', '-name', 'main.c', check: true).stdout().split())
needs = [config_dep, channel_dep, threads, dependency('sqlite3')]

store_dep = declare_dependency(
  link_with: static_library('store', sources, dependencies: needs),
  dependencies: needs,
)
