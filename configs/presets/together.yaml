description: Together AI's API
source:
  - https://github.com/UKGovernmentBEIS/inspect_ai/blob/499e6152e7/src/inspect_ai/model/_providers/together.py
# api.together.xyz takes prompts under anyone's API key,
# and the key's owner can read what the service keeps.
uploads: true
rules:
  - https://api.together.xyz
  - https://api.together.ai # its other name
routes:
  api.together.xyz api.together.ai:
    - {api: openai, below: /v1}
