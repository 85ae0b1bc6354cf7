sources = files(run_command('find', '.', '-name', '*.c', '!', '-name', 'main.c', check: true).stdout().split())
needs = [io_dep, events_dep, capture_dep, registry_dep, api_dep]
foreach library : ['jansson', 'libbpf', 'libcurl', 'libnl-route-3.0', 'libseccomp', 'libsystemd']
  needs += dependency(library, include_type: 'system')
endforeach

cli_dep = declare_dependency(
  link_with: static_library('cli', sources, dependencies: needs),
  dependencies: needs,
)
