# G3: critical. There is no network, and a person approves every tool call. The harness talks to the
# model from outside the sandbox.
#
#   sallyport policy put g3 --file g3-critical.yaml
#
# Or indent this text under a name in a configuration's `policies`.
private_data: true # so `check` warns if a later rule lets the data out, or does not say why it is there
reveal: false # a refusal tells the sandbox nothing
allow: []
# No rule can open these, so neither can a sandbox's own `allow` nor an approved destination.
deny: ["*", 0.0.0.0/0, "::/0"]
limits:
  runtime: 1h
tools:
  - {name: list_files, approval: true}
  - {name: read_file, approval: true, parameters: {path: {under: [/workspace]}}}
  - {name: write_file, approval: true, parameters: {path: {under: [/workspace]}, content: {free_text: true}}}
  - {name: execute_code, approval: true, parameters: {code: {free_text: true}}}
# Any lookup or connection contains the sandbox, so turn off its updates and time sync.
contain: {violations: 1, tool_violations: 1}
