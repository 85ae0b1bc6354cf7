description: Mistral's API, for its SDKs and for Vibe with an API key
source:
  - https://github.com/mistralai/client-python/blob/038b8e4610/README.md#server-selection
  - https://github.com/mistralai/mistral-vibe/blob/ac8f1a09fd/vibe/core/config/_defaults.py
  - https://github.com/mistralai/mistral-vibe/blob/ac8f1a09fd/vibe/core/config/models.py
  - https://github.com/mistralai/mistral-vibe/blob/ac8f1a09fd/vibe/cli/update_notifier/adapters/pypi_update_gateway.py
  - https://github.com/mistralai/client-python/tree/05629d237b/src/mistralai/client
  - https://github.com/mistralai/mistral-vibe/blob/ac8f1a09fd/vibe/core/telemetry/send.py
  - https://github.com/mistralai/mistral-vibe/blob/ac8f1a09fd/vibe/core/tools/connectors/connector_registry.py
# api.mistral.ai takes prompts and files under anyone's API key,
# and the key's owner can read what the service keeps.
uploads: true
rules:
  - https://api.mistral.ai
# What Vibe asks for besides.
ignore:
  - experiments.mistral.services # feature flags
  # Signing in
  - console.mistral.ai
  - chat.mistral.ai
  # Updates
  - pypi.org
  - api.github.com
routes:
  api.mistral.ai:
    - read: POST /v1/fim/completions
      body: openai_completions
    - unsupported:
        - POST /v1/conversations # Vibe's web search
        - POST /v1/ocr|classifications
        - POST /v1/chat/moderations|classifications
    - {api: openai, below: /v1}
    # Vibe's telemetry, and its list of an account's connectors
    - noise:
        - POST /v1/datalake/events
        - POST /telemetry/**
        - GET /v1/connectors/bootstrap
