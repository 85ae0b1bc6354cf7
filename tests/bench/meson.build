executable('bench', files('bench.c', 'rig.c', 'script.c', 'traffic.c'),
  dependencies: [io_dep, events_dep, registry_dep],
)
executable('history', 'history.c', dependencies: events_dep)
foreach folder : ['correlate', 'capture']
  if import('fs').exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach
