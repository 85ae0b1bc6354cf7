description: OpenRouter's API
source:
  - https://github.com/UKGovernmentBEIS/inspect_ai/blob/499e6152e7/src/inspect_ai/model/_providers/openrouter.py
  - https://github.com/OpenRouterTeam/typescript-sdk/tree/cb9393a896/src/funcs
# openrouter.ai takes prompts under anyone's API key,
# and the key's owner can read what the service keeps.
uploads: true
rules:
  - https://openrouter.ai
routes:
  openrouter.ai:
    - {api: openai, below: /api/v1}
    - {api: anthropic, below: /api}
    - read: GET /api/v1/embeddings/models
    # Agents ask what the key has left, and what a call has cost.
    - noise:
        - GET /api/v1/key|credits|generation|providers
        - GET /api/v1/auth/key
