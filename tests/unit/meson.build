cunit = dependency('cunit')

harness_dep = declare_dependency(
  link_whole: static_library('harness', 'harness.c', dependencies: [cunit, base_dep]),
  include_directories: '.',
  dependencies: [cunit, base_dep],
)

# One program for each folder of the source, named test_FOLDER.
foreach folder : ['base', 'proto', 'policy', 'channel', 'sandbox', 'reply', 'flow', 'classify',
                  'gate', 'engine', 'io', 'config', 'store', 'events', 'capture', 'respond/hooks',
                  'respond/incident', 'respond/check', 'api', 'cli']
  subdir(folder)
endforeach
