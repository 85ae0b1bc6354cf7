description: Google's Vertex AI, with the host that gives its access tokens
source:
  - https://github.com/anthropics/anthropic-sdk-python/blob/009b035305/src/anthropic/lib/vertex/_client.py
  - https://github.com/googleapis/python-aiplatform/blob/91cc8ce4f0/google/cloud/aiplatform/constants/base.py
  - https://github.com/googleapis/google-auth-library-python/blob/2ea24b0343/google/oauth2/service_account.py
  - https://github.com/googleapis/google-auth-library-python/blob/019899140b/google/auth/external_account.py
  - https://github.com/googleapis/python-genai/blob/66807187f2/google/genai/models.py
# These hosts take prompts under anyone's project, whose owner can log them.
uploads: true
# The regions are named one by one, because the lookups of a wildcard carry data.
rules:
  - https://aiplatform.googleapis.com
  - https://aiplatform.us.rep.googleapis.com
  - https://aiplatform.eu.rep.googleapis.com
  - https://oauth2.googleapis.com
  - https://africa-south1-aiplatform.googleapis.com
  - https://asia-east1-aiplatform.googleapis.com
  - https://asia-east2-aiplatform.googleapis.com
  - https://asia-northeast1-aiplatform.googleapis.com
  - https://asia-northeast2-aiplatform.googleapis.com
  - https://asia-northeast3-aiplatform.googleapis.com
  - https://asia-south1-aiplatform.googleapis.com
  - https://asia-south2-aiplatform.googleapis.com
  - https://asia-southeast1-aiplatform.googleapis.com
  - https://asia-southeast2-aiplatform.googleapis.com
  - https://australia-southeast1-aiplatform.googleapis.com
  - https://australia-southeast2-aiplatform.googleapis.com
  - https://europe-central2-aiplatform.googleapis.com
  - https://europe-north1-aiplatform.googleapis.com
  - https://europe-north2-aiplatform.googleapis.com
  - https://europe-southwest1-aiplatform.googleapis.com
  - https://europe-west1-aiplatform.googleapis.com
  - https://europe-west2-aiplatform.googleapis.com
  - https://europe-west3-aiplatform.googleapis.com
  - https://europe-west4-aiplatform.googleapis.com
  - https://europe-west6-aiplatform.googleapis.com
  - https://europe-west8-aiplatform.googleapis.com
  - https://europe-west9-aiplatform.googleapis.com
  - https://europe-west12-aiplatform.googleapis.com
  - https://me-central1-aiplatform.googleapis.com
  - https://me-central2-aiplatform.googleapis.com
  - https://me-west1-aiplatform.googleapis.com
  - https://northamerica-northeast1-aiplatform.googleapis.com
  - https://northamerica-northeast2-aiplatform.googleapis.com
  - https://southamerica-east1-aiplatform.googleapis.com
  - https://southamerica-west1-aiplatform.googleapis.com
  - https://us-central1-aiplatform.googleapis.com
  - https://us-east1-aiplatform.googleapis.com
  - https://us-east4-aiplatform.googleapis.com
  - https://us-east5-aiplatform.googleapis.com
  - https://us-east7-aiplatform.googleapis.com
  - https://us-south1-aiplatform.googleapis.com
  - https://us-west1-aiplatform.googleapis.com
  - https://us-west2-aiplatform.googleapis.com
  - https://us-west3-aiplatform.googleapis.com
  - https://us-west4-aiplatform.googleapis.com
  - https://us-west8-aiplatform.googleapis.com
ignore:
  - metadata.google.internal # the SDKs look for credentials here
  # Allow these if the sandbox's credentials are federated or impersonate an account.
  - sts.googleapis.com
  - iamcredentials.googleapis.com
  - cloudresourcemanager.googleapis.com
  - play.googleapis.com # Gemini CLI's telemetry
# A stranger can let the gateway's account into a project that logs its prompts, so a rule with a
# `credential` must list its `projects`. The secret is an API key, or an access token that you renew
# before it expires.
routes:
  oauth2.googleapis.com:
    - read: POST /token # the body has a service account's signature, or a refresh token
      keys: hidden
  "*aiplatform.googleapis.com aiplatform.*.rep.googleapis.com":
    # An API key belongs to one project, so its paths may name none.
    - below: &publishers [/v1*/publishers, "/v1*/projects/{project}/locations/*/publishers"]
      read: POST /google/models/*:generateContent|*:streamGenerateContent
      body: gemini_generate
    - below: *publishers
      read: POST /google/models/*:countTokens
      body: gemini_count
    - below: *publishers
      read: POST /google/models/*:embedContent
      body: gemini_embed
    - below: *publishers
      read: POST /anthropic/models/count-tokens:rawPredict
      body: anthropic_count
    - below: *publishers
      read: POST /anthropic/models/*:rawPredict|*:streamRawPredict
      body: anthropic_messages
    - below: *publishers
      read: GET /*/models/**
    - {api: openai, below: "/v1*/projects/{project}/locations/*/endpoints/openapi"}
    - below: *publishers
      unsupported: POST /*/models/*
    - unsupported: ANY /ws/** # the Live API
