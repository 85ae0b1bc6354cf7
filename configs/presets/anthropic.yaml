description: Anthropic's Claude API, for its SDKs and for Claude Code with an API key
source:
  - https://platform.claude.com/docs/en/build-with-claude/files
  - https://github.com/anthropics/anthropic-sdk-python/blob/00dcf921fb/src/anthropic/_client.py
  - https://code.claude.com/docs/it/network-config
  - https://github.com/anthropics/claude-code/blob/5cfc0a1905/.devcontainer/init-firewall.sh
  - https://github.com/github/gh-aw/blob/06f3eac535/pkg/workflow/data/ecosystem_domains.json
  - https://github.com/anthropics/anthropic-sdk-python/blob/009b035305/api.md
  - https://github.com/router-for-me/CLIProxyAPI/issues/510
# api.anthropic.com takes prompts and files under anyone's API key,
# and the key's owner can read what the service keeps.
uploads: true
rules:
  - https://api.anthropic.com
# What Claude Code asks for besides.
ignore:
  # Telemetry and error reports
  - http-intake.logs.us5.datadoghq.com
  - browser-intake-us5-datadoghq.com
  - statsig.anthropic.com
  - statsig.com
  - sentry.io
  - "*.ingest.us.sentry.io"
  # Signing in, and an account's connectors. Allow platform.claude.com for the interactive set-up.
  - platform.claude.com
  - console.anthropic.com
  - claude.ai
  - claude.com
  - mcp-proxy.anthropic.com
  - bridge.claudeusercontent.com
  # Updates, release notes, documentation and the list of plugins
  - downloads.claude.ai
  - code.claude.com
  - formulae.brew.sh
  - registry.npmjs.org
  - storage.googleapis.com
  - github.com
  - raw.githubusercontent.com
# Also the routes of `api: anthropic`, where they may be below any path.
api:
  - never:
      - ANY /v1/files|skills|agents|sessions|environments|deployments|memory_stores|vaults/**
      - ANY /v1/messages/batches/**
    why: The rule admits inference, and nothing that stores or shares.
  - read: POST /v1/messages
    body: anthropic_messages
  - read: POST /v1/messages/count_tokens
    body: anthropic_count
  - read: GET /v1/models/**
  - unsupported: POST /v1/complete
  # Claude Code warms its connection, and sends telemetry.
  - noise:
      - HEAD /
      - GET /api/hello
      - POST /api/event_logging/**
routes:
  api.anthropic.com:
    - api: anthropic
    # Claude Code's metrics, feature flags, settings and connectors
    - noise:
        - ANY /api|mcp-registry/**
        - GET /v1/mcp_servers
