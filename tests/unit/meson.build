cunit = dependency('cunit')

harness_dep = declare_dependency(
  link_whole: static_library('harness', 'harness.c', dependencies: [cunit, base_dep]),
  include_directories: '.',
  dependencies: [cunit, base_dep],
)

# One program for each folder of the source, named test_FOLDER.
foreach folder : ['base', 'proto', 'policy', 'channel', 'sandbox', 'tx', 'flow', 'classify',
                  'gate', 'engine', 'io', 'util', 'config', 'store', 'spending', 'events', 'capture', 'host',
                  'proxy', 'hooks', 'incident', 'check', 'bundle', 'api', 'daemon']
  subdir(folder)
endforeach
