description: xAI's API, for OpenAI's clients
source:
  - https://github.com/xai-org/xai-sdk-python/blob/4dab6a4497/src/xai_sdk/client.py
# api.x.ai takes prompts under anyone's API key,
# and the key's owner can read what the service keeps.
uploads: true
rules:
  - https://api.x.ai
routes:
  api.x.ai:
    - {api: openai, below: /v1}
    - unsupported: POST /xai_api.*/*
      why: The gateway cannot read the gRPC calls of xAI's SDK. Use an OpenAI client.
