sources = files(run_command('find', '.', '-name', '*.c', '!', '-name', 'main.c', check: true).stdout().split())
sources += custom_target(
  input: ['openapi.yaml'] + run_command('find', 'openapi', '-name', '*.yaml', check: true).stdout().split(),
  output: 'openapi_text.c',
  command: [find_program('embed_openapi.py'), '@OUTPUT@', meson.project_version(), '@INPUT@'],
)
sources += console_sources
needs = [respond_dep, dependency('libmicrohttpd'),
         dependency('gnutls')]

api_dep = declare_dependency(
  link_with: static_library('api', sources, dependencies: needs),
  dependencies: needs,
)
