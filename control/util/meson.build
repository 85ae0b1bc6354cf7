sources = files(
  'arena.c',
  'escape.c',
  'fd_message.c',
  'file.c',
  'http.c',
  'json.c',
  'log.c',
  'loop.c',
  'redis.c',
  'result.c',
  'strmap.c',
  'thread.c',
  'time.c',
)
needs = [base_dep, jansson, threads, cc.find_library('unistring'),
         dependency('libsystemd', include_type: 'system'),
         dependency('hiredis', include_type: 'system'),
         dependency('libcurl', include_type: 'system')]

util_dep = declare_dependency(
  link_with: static_library('util', sources, implicit_include_directories: false,
                            dependencies: needs),
  dependencies: needs,
)
