sources = files(
  'audit.c',
  'change.c',
  'clock_offset.c',
  'compile.c',
  'containment.c',
  'containment_inherit.c',
  'flows.c',
  'hook_target_conflicts.c',
  'journal_writer.c',
  'lookup.c',
  'policies.c',
  'register_remove.c',
  'registry.c',
  'reload.c',
  'report.c',
  'sandbox_entry.c',
  'sandbox_list.c',
  'sandbox_snapshot.c',
  'save.c',
  'spending.c',
  'state_thread.c',
  'table.c',
  'worker_rpc.c',
)
needs = [io_dep, config_dep, store_dep, spending_dep, events_dep, threads]

registry_dep = declare_dependency(
  link_with: static_library('registry', sources, implicit_include_directories: false,
                            dependencies: needs),
  dependencies: needs,
)
