# G0: trivial and reversible. The agent reads code and installs public packages, and all that it
# changes goes away with its sandbox.
#
#   sallyport policy put g0 --file g0-trivial.yaml
#
# Or indent this text under a name in a configuration's `policies`.
# The presets only read. They decrypt TLS, so the sandbox must trust what `sallyport ca` prints.
allow:
  - {preset: debian, why: system packages}
  - {preset: pypi, why: Python packages}
  - {preset: npm, why: JavaScript packages}
  - {preset: crates, why: Rust packages}
ignore:
  - {preset: background} # what healthy machines look up unasked is refused, but is no violation
limits:
  # An install of 5,000 packages sends about 6 MB of requests. These leave room for a few such.
  flow_upload: 20MB
  total_upload: 50MB
  total_download: 10GB
  runtime: 4h
tools:
  - search_code
  - list_files
  - {name: read_file, parameters: {path: {under: [/workspace]}}}
# Little is at stake, so a few wrong turns are only recorded.
contain: {violations: 5, denied_lookups: 20, tool_violations: 10}
