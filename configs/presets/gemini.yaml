description: Google's Gemini API without Vertex AI, for its SDKs and for Gemini CLI with an API key
source:
  - https://ai.google.dev/api/all-methods
  - https://github.com/google-gemini/gemini-cli/blob/5411f113ca/packages/core/src/telemetry/clearcut-logger/clearcut-logger.ts
  - https://github.com/google-gemini/gemini-cli/blob/5411f113ca/packages/core/src/code_assist/server.ts
  - https://github.com/google-gemini/gemini-cli/blob/5411f113ca/packages/cli/src/ui/utils/updateCheck.ts
  - https://github.com/github/gh-aw/blob/06f3eac535/pkg/workflow/data/ecosystem_domains.json
  - https://github.com/googleapis/python-genai/blob/66807187f2/google/genai/models.py
# generativelanguage.googleapis.com takes prompts and files under anyone's API key,
# and the key's owner can read what the service keeps.
uploads: true
rules:
  - https://generativelanguage.googleapis.com
# What Gemini CLI asks for besides.
ignore:
  - play.googleapis.com # telemetry
  # Signing in, and Code Assist
  - accounts.google.com
  - oauth2.googleapis.com
  - www.googleapis.com
  - cloudcode-pa.googleapis.com
  # Updates, extensions and ripgrep
  - registry.npmjs.org
  - github.com
  - api.github.com
  - raw.githubusercontent.com
routes:
  generativelanguage.googleapis.com:
    - read: POST /v1*/models/*:generateContent|*:streamGenerateContent
      body: gemini_generate
    - read: POST /v1*/models/*:countTokens
      body: gemini_count
    - read: POST /v1*/models/*:embedContent|*:batchEmbedContents
      body: gemini_embed
    - read:
        - GET /v1*/models
        - GET /v1*/models/*
    - {api: openai, below: /v1*/openai}
    - unsupported:
        - POST /v1*/models/*:predict|*:predictLongRunning
        - POST /v1*/tunedModels/*:generateContent|*:streamGenerateContent
        - POST /v1*/interactions
        - ANY /ws/** # the Live API
    - never:
        - GET /v1*/files|batches|cachedContents|corpora|fileSearchStores/**
        - GET /upload|download/**
        - POST|PUT|PATCH|DELETE /**
      why: The rule admits inference, and nothing that stores or shares.
