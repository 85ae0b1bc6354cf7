sources = files(
  'route_table.c',
  'timeseries.c',
  'http/auth.c',
  'http/body.c',
  'http/connections.c',
  'http/listener.c',
  'http/params.c',
  'http/request_context.c',
  'http/response.c',
  'http/server.c',
  'http/validate_request.c',
  'routes/advice.c',
  'routes/bundles.c',
  'routes/captures.c',
  'routes/checks.c',
  'routes/events.c',
  'routes/incidents.c',
  'routes/metrics.c',
  'routes/overview.c',
  'routes/policies.c',
  'routes/proxy.c',
  'routes/sandboxes.c',
  'routes/static_files.c',
  'routes/status.c',
  'routes/tokens.c',
)
sources += [openapi_source, console_sources]
needs = [advice_dep, bundle_dep, supervisor_dep, dependency('libmicrohttpd'), dependency('gnutls')]

api_dep = declare_dependency(
  link_with: static_library('api', sources, implicit_include_directories: false,
                            dependencies: needs),
  dependencies: needs,
)
