sources = files(
  'authority.c',
  'buffer.c',
  'certificate.c',
  'settings.c',
  'body/strict_json.c',
  'http/head.c',
  'model/api.c',
  'model/fields.c',
  'model/json_stream.c',
  'model/media.c',
  'model/media_size.c',
  'model/models.c',
  'model/output_limit.c',
  'model/refusal.c',
  'model/request.c',
  'model/sse.c',
  'model/tools.c',
  'model/usage.c',
)
needs = [host_dep]
foreach library : ['gnutls', 'libnghttp2', 'libzstd', 'zlib']
  needs += dependency(library, include_type: 'system')
endforeach

proxy_dep = declare_dependency(
  link_with: static_library('proxy', sources, implicit_include_directories: false,
                            dependencies: needs),
  dependencies: needs,
)
