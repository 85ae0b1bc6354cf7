needs = [io_dep, events_dep, registry_dep, capture_dep]
stage = static_library('stage', files('flood.c', 'rig.c', 'script.c', 'stage.c', 'traffic.c'),
                       dependencies: needs)
foreach name : ['bench', 'neighbour', 'stalls', 'workload']
  executable(name, name + '.c', link_with: stage, dependencies: needs)
endforeach
executable('cores', 'cores.c', 'feeder.c', link_with: stage, dependencies: needs)
executable('history', 'history.c', dependencies: events_dep)
subdir('capture')
