description: Groq's API
source:
  - https://github.com/groq/groq-python/blob/9620fde0bc/src/groq/_client.py
  - https://github.com/groq/groq-python/blob/9620fde0bc/api.md
# api.groq.com takes prompts under anyone's API key,
# and the key's owner can read what the service keeps.
uploads: true
rules:
  - https://api.groq.com
routes:
  api.groq.com:
    - {api: openai, below: /openai/v1}
