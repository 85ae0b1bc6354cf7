sources = files('atlas.c', 'braid.c', 'catalogue.c', 'compass.c', 'depot.c', 'ethernet.c',
                'exporter.c', 'framing.c', 'inventory.c', 'loss.c', 'packer.c', 'parcel.c',
                'pcapng.c', 'playback.c', 'pledges.c', 'recording.c', 'reel.c', 'shelf.c',
                'sieve.c', 'stocktake.c', 'strand.c', 'triage.c', 'vault.c', 'writer.c')
needs = [config_dep, store_dep, events_dep, io_dep, threads, dependency('libpcap', include_type: 'system')]

capture_dep = declare_dependency(
  link_with: static_library('capture', sources, dependencies: needs),
  dependencies: needs,
)
