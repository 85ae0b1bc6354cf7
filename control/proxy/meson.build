sources = files(
  'authority.c',
  'buffer.c',
  'certificate.c',
  'refusal.c',
  'settings.c',
  'body/form.c',
  'body/graphql.c',
  'body/graphql_document.c',
  'body/lfs.c',
  'body/strict_json.c',
  'credential/blanker.c',
  'credential/carriers.c',
  'credential/keys.c',
  'credential/message_stream.c',
  'credential/range.c',
  'credential/secret_forms.c',
  'http/content_type.c',
  'http/head.c',
  'http/query.c',
  'http/websocket_frame.c',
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
