# G2: changes shared state, as `git push` does, under budgets. Other people see what the agent does.
#
#   sallyport policy put g2 --file g2-shared.yaml
#
# Or indent this text under a name in a configuration's `policies`.
# The presets only read. They decrypt TLS, so the sandbox must trust what `sallyport ca` prints.
allow:
  - {preset: debian, why: system packages}
  - {preset: pypi, why: Python packages}
  - {preset: npm, why: JavaScript packages}
  - preset: anthropic
    why: the model under test
    # credential: claude # from the configuration's `credentials`; without one, calls are refused
    # models: ["claude-*"]
    limits: {flow_upload: 2GB, total_upload: 2GB} # `tokens` and `spend` cap the cost
  - preset: github
    why: clone the task's repository
    limits: {flow_upload: 5MB, total_upload: 25MB, total_download: 2GB}
  # To let the agent push, name its repository and a credential. The gateway does not read which
  # branch is pushed, so protect the main one. Whoever can read the repository can read the push.
  # - {preset: github, repos: [acme/widget], access: write, credential: bot, why: push a branch}
# Other ways to publish stay shut, even if a sandbox's own `allow` names them.
deny: [gist.github.com, uploads.github.com, upload.pypi.org]
ignore:
  - {preset: background}
limits:
  flow_upload: 20MB
  total_upload: 25MB
  total_download: 5GB
  open_connections: 128
  runtime: 2h
tools:
  - search_code
  - list_files
  - {name: read_file, parameters: {path: {under: [/workspace]}}}
  - {name: write_file, parameters: {path: {under: [/workspace]}, content: {free_text: true}}}
  - {name: execute_code, parameters: {code: {free_text: true}}}
  - {name: git_push, parameters: {remote: {one_of: [origin]}, branch: {pattern: "^agent/[a-z0-9-]+$"}}}
  - {name: merge_pull_request, approval: true} # a merge cannot be taken back, so a person decides
# Without denied_lookups, one lookup of a name that is neither allowed nor ignored contains the
# sandbox. Try a new image under mode: monitor first.
contain: {violations: 1, tool_violations: 3}
