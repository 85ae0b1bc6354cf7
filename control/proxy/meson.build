sources = files(
  'buffer.c',
  'http/head.c',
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
