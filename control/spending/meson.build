sources = files(
  'budget.c',
  'calls.c',
  'report.c',
  'rows.c',
)
needs = [store_dep]

spending_dep = declare_dependency(
  link_with: static_library('spending', sources, implicit_include_directories: false,
                            dependencies: needs),
  dependencies: needs,
)
