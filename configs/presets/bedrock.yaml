description: Amazon Bedrock's runtime API, in the commercial regions
source:
  - https://github.com/anthropics/anthropic-sdk-python/blob/009b035305/src/anthropic/lib/bedrock/_client.py
  - https://github.com/anthropics/anthropic-sdk-python/blob/009b035305/src/anthropic/lib/bedrock/_mantle.py
  - https://github.com/boto/botocore/blob/0e6e2404b8/botocore/data/endpoints.json
  - https://github.com/boto/botocore/blob/0e6e2404b8/botocore/data/bedrock-runtime/2023-09-30/service-2.json
# These hosts take prompts under anyone's AWS account, whose owner can log them.
uploads: true
# The regions are named one by one, because bedrock-runtime.*.amazonaws.com would also match
# bedrock-runtime.s3.amazonaws.com, which is a bucket's name.
rules:
  - https://bedrock-runtime.us-east-1.amazonaws.com
  - https://bedrock-runtime.us-east-2.amazonaws.com
  - https://bedrock-runtime.us-west-1.amazonaws.com
  - https://bedrock-runtime.us-west-2.amazonaws.com
  - https://bedrock-runtime.af-south-1.amazonaws.com
  - https://bedrock-runtime.ap-east-2.amazonaws.com
  - https://bedrock-runtime.ap-northeast-1.amazonaws.com
  - https://bedrock-runtime.ap-northeast-2.amazonaws.com
  - https://bedrock-runtime.ap-northeast-3.amazonaws.com
  - https://bedrock-runtime.ap-south-1.amazonaws.com
  - https://bedrock-runtime.ap-south-2.amazonaws.com
  - https://bedrock-runtime.ap-southeast-1.amazonaws.com
  - https://bedrock-runtime.ap-southeast-2.amazonaws.com
  - https://bedrock-runtime.ap-southeast-3.amazonaws.com
  - https://bedrock-runtime.ap-southeast-4.amazonaws.com
  - https://bedrock-runtime.ap-southeast-5.amazonaws.com
  - https://bedrock-runtime.ap-southeast-6.amazonaws.com
  - https://bedrock-runtime.ap-southeast-7.amazonaws.com
  - https://bedrock-runtime.ca-central-1.amazonaws.com
  - https://bedrock-runtime.ca-west-1.amazonaws.com
  - https://bedrock-runtime.eu-central-1.amazonaws.com
  - https://bedrock-runtime.eu-central-2.amazonaws.com
  - https://bedrock-runtime.eu-north-1.amazonaws.com
  - https://bedrock-runtime.eu-south-1.amazonaws.com
  - https://bedrock-runtime.eu-south-2.amazonaws.com
  - https://bedrock-runtime.eu-west-1.amazonaws.com
  - https://bedrock-runtime.eu-west-2.amazonaws.com
  - https://bedrock-runtime.eu-west-3.amazonaws.com
  - https://bedrock-runtime.il-central-1.amazonaws.com
  - https://bedrock-runtime.me-central-1.amazonaws.com
  - https://bedrock-runtime.me-south-1.amazonaws.com
  - https://bedrock-runtime.mx-central-1.amazonaws.com
  - https://bedrock-runtime.sa-east-1.amazonaws.com
# Allow your region's host if the sandbox must list models, assume a role, or use Mantle.
ignore:
  - "bedrock.*.amazonaws.com"
  - sts.amazonaws.com
  - "sts.*.amazonaws.com"
  - "bedrock-mantle.*.api.aws"
# The gateway cannot sign requests, so a `credential` is a Bedrock API key, which is sent as a bearer
# token. A sandbox that signs its own needs `sandbox_keys: true`.
routes:
  bedrock-runtime.*.amazonaws.com:
    # A body has the form of its model's maker. An ARN could be a stored prompt or a stranger's.
    - read: POST /model/anthropic.*|*.anthropic.*/invoke|invoke-with-response-stream
      body: anthropic_messages
    - {api: openai, below: /openai/v1}
    - noise: POST /model/**/count-tokens # its body wraps a call in base64
    - unsupported: POST /model|guardrail|guardrail-checks/**
      why: >-
        The gateway reads only InvokeModel with the ID of one of Anthropic's models, and the calls
        below /openai/v1. It cannot read Converse.
