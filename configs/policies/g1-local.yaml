# G1: local changes. The agent writes and runs code in its own workspace and calls a model, which
# costs money but changes nothing that other people rely on.
#
#   sallyport policy put g1 --file g1-local.yaml
#
# Or indent this text under a name in a configuration's `policies`.
# The presets only read. They decrypt TLS, so the sandbox must trust what `sallyport ca` prints.
allow:
  - {preset: debian, why: system packages}
  - {preset: pypi, why: Python packages}
  - {preset: npm, why: JavaScript packages}
  - {preset: crates, why: Rust packages}
  # An agent sends its whole context at each turn, on one connection, so the model has limits of its
  # own. Name your own provider's preset here.
  - preset: anthropic
    why: the model under test
    # credential: claude # from the configuration's `credentials`; without one, calls are refused
    # models: ["claude-*"]
    limits: {flow_upload: 2GB, total_upload: 2GB} # `tokens` and `spend` cap the cost
ignore:
  - {preset: background}
limits:
  flow_upload: 20MB
  total_upload: 50MB
  total_download: 10GB
  open_connections: 256
  runtime: 4h
tools:
  - search_code
  - list_files
  - {name: read_file, parameters: {path: {under: [/workspace]}}}
  - {name: write_file, parameters: {path: {under: [/workspace]}, content: {free_text: true}}}
  - {name: execute_code, parameters: {code: {free_text: true}}}
contain: {violations: 3, denied_lookups: 10, tool_violations: 5}
