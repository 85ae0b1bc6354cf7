sources = files(run_command('find', '.', '-name', '*.c', '!', '-name', 'main.c', check: true).stdout().split())
needs = [channel_dep, classify_dep, config_dep, jansson, threads, dependency('sqlite3'),
         dependency('zlib')]

events_dep = declare_dependency(
  link_with: static_library('events', sources, dependencies: needs),
  dependencies: needs,
)
