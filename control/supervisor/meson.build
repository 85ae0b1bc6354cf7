sources = files(
  'supervisor.c',
)
needs = [proxy_dep, registry_dep]

supervisor_dep = declare_dependency(
  link_with: static_library('supervisor', sources, implicit_include_directories: false,
                            dependencies: needs),
  dependencies: needs,
)
