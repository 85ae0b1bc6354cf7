paths:
  /v1/credentials:
    get:
      operationId: listCredentials
      summary: The file's credentials, and what model calls have used of them
      description: No answer of the API has a credential's secret, or says where it is kept.
      x-role: viewer
      responses:
        <<: *read_errors
        "200":
          description: The credentials, by name.
          content: {application/json: {schema: {$ref: "#/components/schemas/CredentialList"}}}

  /v1/prices:
    get:
      operationId: listPrices
      summary: The file's prices of models
      x-role: viewer
      responses:
        <<: *read_errors
        "200":
          description: The prices. The first whose pattern matches a model applies.
          content: {application/json: {schema: {$ref: "#/components/schemas/PriceList"}}}

components:
  schemas:
    SpendingScope: {x-enum: SPENDING_SCOPES}
    SpendingUnit: {x-enum: SPENDING_UNITS}
    SpendingBudget:
      <<: *closed
      description: A model call goes only if `limit` covers `used`, `reserved` and its own estimate, in each of its budgets.
      required: [scope, name, unit, used, reserved, limit]
      properties:
        scope: {$ref: "#/components/schemas/SpendingScope", description: Whose budget it is.}
        name: {<<: *text, description: "The name of the policy, rule or credential."}
        label:
          <<: *text
          description: >-
            For a credential with `per`: `KEY=VALUE`, or `KEY` alone for the budget that all sandboxes without that label share.
            A sandbox whose label has changed since its first call counts against both values.
        unit: {$ref: "#/components/schemas/SpendingUnit", description: "Tokens, or the currency of `prices`."}
        used: {<<: *amount, description: By calls that have ended. A credential's counts those of all sandboxes.}
        reserved: {<<: *amount, description: "The estimates of calls that are open, with a margin for files whose tokens cannot be told from their size."}
        limit: *amount
    ModelUse:
      <<: *closed
      description: The calls to one model that were sent. An open call under a budget counts with its estimate.
      required: [model, requests, input_tokens, output_tokens, spend, estimated]
      properties:
        model:
          <<: *text_or_null
          description: As the calls name it. Null for calls that name none, and for the models beyond a sandbox's first 256.
        <<: &model_amounts
          requests: {<<: *number, description: Model calls. Those that only count tokens are left out.}
          input_tokens: {<<: *number, description: With those that were read from the provider's cache or written to it.}
          output_tokens: *number
          spend: {<<: *amount, description: "In the currency of `prices`, as they were at each call. A model without a price adds nothing."}
          estimated: {<<: *number, description: "How many of the calls count with the gateway's upper estimate, for want of the provider's usage."}
    Spending:
      <<: *closed
      description: The sum of all model calls, and up to 1,000 budgets.
      required: [requests, input_tokens, output_tokens, spend, estimated, budgets]
      properties:
        <<: *model_amounts
        budgets: {type: array, items: {$ref: "#/components/schemas/SpendingBudget"}}
    Credential:
      <<: *closed
      required: [name, hosts, limits, spending]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        hosts: {<<: *texts, description: The only hosts that it is sent to.}
        limits:
          <<: *closed
          description: Those that are set.
          properties:
            tokens: *number
            spend: *amount
            per: {<<: *text, description: The label whose values each have these budgets.}
        spending: {$ref: "#/components/schemas/Spending", description: "Under `per`, the values that were used last come first."}
    CredentialList:
      <<: *closed
      required: [credentials]
      properties:
        credentials: {type: array, items: {$ref: "#/components/schemas/Credential"}}
    PriceList:
      <<: *closed
      required: [prices]
      properties:
        prices:
          type: array
          items:
            <<: *closed
            description: What a million tokens of each kind cost.
            required: [model, input, output, cache_read, cache_write]
            properties:
              model: {<<: *text, description: A pattern.}
              input: *amount
              output: *amount
              cache_read: *amount
              cache_write: *amount
