description: Fireworks AI's API
source:
  - https://github.com/UKGovernmentBEIS/inspect_ai/blob/499e6152e7/src/inspect_ai/model/_providers/fireworks.py
# api.fireworks.ai takes prompts under anyone's API key,
# and the key's owner can read what the service keeps.
uploads: true
rules:
  - https://api.fireworks.ai
# A model's name can be of any account, so list those that the task needs in `models`.
routes:
  api.fireworks.ai:
    - {api: openai, below: /inference/v1}
