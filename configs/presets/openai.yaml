description: OpenAI's API without its regional endpoints, for its SDKs, tiktoken, and Codex with an API key
source:
  - https://github.com/openai/openai-openapi/blob/006e34bedf/openapi.yaml
  - https://github.com/openai/tiktoken/blob/4e71bbe0c0/tiktoken_ext/openai_public.py
  - https://github.com/openai/codex/blob/00419b0ff0/codex-rs/otel/src/config.rs
  - https://github.com/openai/codex/blob/02b4908337/codex-rs/tui/src/updates.rs
  - https://github.com/openai/codex/issues/16543
  - https://github.com/github/gh-aw/blob/06f3eac535/pkg/workflow/data/ecosystem_domains.json
  - https://github.com/openai/openai-python/blob/e43b422412/api.md
  - https://github.com/openai/openai-agents-python/blob/7f7a44f8dc/src/agents/tracing/processors.py
  - https://github.com/openai/codex/blob/1dfb3660f5/codex-rs/codex-api/src/endpoint/search.rs
  - https://github.com/openai/codex/blob/0712d3b921/codex-rs/codex-api/src/endpoint/memories.rs
# api.openai.com takes prompts and files under anyone's API key,
# and the key's owner can read what the service keeps.
uploads: true
rules:
  - https://api.openai.com
  - https://openaipublic.blob.core.windows.net # tiktoken's vocabularies
# What Codex asks for besides.
ignore:
  - ab.chatgpt.com # metrics
  - chatgpt.com # the list of plugins
  - auth.openai.com # signing in
  # Updates and plugins
  - github.com
  - api.github.com
  - raw.githubusercontent.com
  - registry.npmjs.org
  - formulae.brew.sh
# Also the routes of other providers, and of `api: openai`, where they may be below any path.
api:
  # Some of these have paths that end as a model call's do, such as /presets/NAME/chat/completions.
  - never:
      - ANY /files|uploads|batch|batches|fine_tuning|fine-tunes|vector_stores|containers|evals/**
      - ANY /assistants|threads|conversations|agents|skills|prompts|presets/**
    why: The rule admits inference, and nothing that stores or shares.
  - read: POST /chat/completions
    body: openai_chat
  - read: POST /completions
    body: openai_completions
  - read: POST /embeddings
    body: openai_embeddings
  - read:
      - POST /responses
      - POST /responses/compact
      - WEBSOCKET /responses
    body: openai_responses
  - read: POST /responses/input_tokens
    body: openai_count
  - read: GET /models/**
  - excluded:
      - GET|DELETE /responses/*/**
      - POST /responses/*/cancel
    why: The rule does not cover stored responses. Turn off `background` in the agent.
  - unsupported:
      - ANY /audio|images|videos|realtime|moderations|rerank|tokenize/**
      - POST /alpha/search # Codex's web search
  - noise:
      - POST /traces/ingest # the Agents SDK
      - POST /memories/trace_summarize # Codex
      - GET /health
routes:
  api.openai.com:
    - read: POST /v1/moderations # it is free
      body: openai_count
    - {api: openai, below: /v1}
