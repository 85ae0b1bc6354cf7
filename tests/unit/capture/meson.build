test('capture', executable('test_capture',
  files('stand.c', 'test_damage.c', 'test_eviction.c', 'test_export.c'),
  dependencies: [harness_dep, capture_dep],
), timeout: 120)
