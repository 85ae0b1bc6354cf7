description: DeepSeek's API
source:
  - https://github.com/UKGovernmentBEIS/inspect_ai/blob/499e6152e7/src/inspect_ai/model/_providers/deepseek.py
  - https://github.com/router-for-me/CLIProxyAPI/issues/3897
# api.deepseek.com takes prompts under anyone's API key,
# and the key's owner can read what the service keeps.
uploads: true
rules:
  - https://api.deepseek.com
routes:
  api.deepseek.com:
    - {api: openai, below: [/, /v1|beta]}
    - {api: anthropic, below: /anthropic}
    - noise: GET /user/balance
