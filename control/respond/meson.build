sources = files(run_command('find', '.', '-name', '*.c', check: true).stdout().split())
needs = [registry_dep, capture_dep, feed_dep]
foreach library : ['gnutls', 'hogweed', 'libarchive', 'libcurl']
  needs += dependency(library, include_type: 'system')
endforeach

respond_dep = declare_dependency(
  link_with: static_library('respond', sources, dependencies: needs),
  dependencies: needs,
)
