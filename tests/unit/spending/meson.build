test('spending', executable('test_spending',
  files('test_calls.c', '../config/fixture.c', '../events/fixture.c', '../events/journal_fixture.c'),
  dependencies: [harness_dep, spending_dep, events_dep],
))
