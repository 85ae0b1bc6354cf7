description: Hugging Face's Inference Providers, through its router
source:
  - https://github.com/UKGovernmentBEIS/inspect_ai/blob/499e6152e7/src/inspect_ai/model/_providers/hf_inference_providers.py
  - https://github.com/huggingface/huggingface_hub/tree/ee0a4510f4/src/huggingface_hub/inference/_providers
# router.huggingface.co takes prompts under anyone's API key,
# and the key's owner can read what the service keeps.
uploads: true
rules:
  - https://router.huggingface.co
ignore:
  # InferenceClient asks the Hub which provider serves a model, and so needs the huggingface preset
  # too. An OpenAI client does not.
  - huggingface.co
  - api-inference.huggingface.co # the former API
routes:
  router.huggingface.co:
    - {api: openai, below: /v1}
    # This provider takes the model from the path, and each of its tasks has a body of its own.
    - unsupported: POST /hf-inference/**
    # InferenceClient puts a provider's name before that provider's own path.
    - read:
        - POST /*/v1/chat/completions
        - POST /*/openai|inference|compatibility/v1/chat/completions
        - POST /*/v1|v3/openai/chat/completions
        - POST /*/api/paas/v4/chat/completions
      body: openai_chat
    - unsupported: POST /**
