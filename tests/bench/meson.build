needs = [io_dep, events_dep, registry_dep, capture_dep]
sources = files('engine_fixture.c', 'flood.c', 'frame_script.c', 'scenario.c', 'traffic.c')
common = static_library('common', sources, dependencies: needs)
foreach name : ['engine_rate', 'flood_isolation', 'worker_stalls', 'write_workload']
  executable(name, name + '.c', link_with: common, dependencies: needs)
endforeach
executable('worker_scaling', 'worker_scaling.c', 'worker_feeder.c', link_with: common,
           dependencies: needs)
executable('blanking', 'blanking.c', dependencies: proxy_dep)
executable('event_history', 'event_history.c', dependencies: events_dep)
subdir('capture')
