sources = files('batch.c', 'feed.c', 'link.c')
needs = [config_dep, events_dep, io_dep, threads, dependency('hiredis', include_type: 'system')]

feed_dep = declare_dependency(
  link_with: static_library('feed', sources, dependencies: needs),
  dependencies: needs,
)
