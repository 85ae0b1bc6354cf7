paths:
  /v1/sandboxes/{id}/check:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: checkRequest
      summary: Evaluates a request that the sandbox proposes
      description: Unless it is a dry run, a refusal counts as the same denial on the wire would, and may contain.
      x-role: runner
      parameters: [{$ref: "#/components/parameters/ifMatch"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ProposedRequest"}}}
      responses:
        <<: &check_errors
          <<: *lookup_errors
          "403": {$ref: "#/components/responses/Forbidden"}
          "412": {$ref: "#/components/responses/OtherGeneration"}
        "200": &check_result
          description: Whether it is allowed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Ruling"}}}

  /v1/sandboxes/{id}/tool-calls:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: checkToolCall
      summary: Evaluates a tool call that the sandbox proposes
      description: >-
        Unless it is a dry run, a refusal counts toward `contain.tool_violations`. The call of a tool with
        `approval: true` asks for an approval; once that is given, the same call is allowed once. Such a call may have
        64 KiB of JSON. While the journal takes no events, a call that would be allowed gets 507.
      x-role: runner
      parameters: [{$ref: "#/components/parameters/ifMatch"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ProposedToolCall"}}}
      responses:
        <<: [*check_errors, *change_errors]
        "200": *check_result

  /v1/approvals:
    get:
      operationId: listApprovals
      summary: Approvals, newest first
      x-role: viewer
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/ApprovalStatus"}}
        - {name: sandbox, in: query, schema: {$ref: "#/components/schemas/SandboxId"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        <<: *read_errors
        "200":
          description: One page.
          content: {application/json: {schema: {$ref: "#/components/schemas/ApprovalPage"}}}
    post:
      operationId: askForApproval
      summary: Asks that one destination be opened to one sandbox for a time
      x-role: runner
      parameters: [{$ref: "#/components/parameters/ifMatch"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ApprovalRequest"}}}
      responses:
        <<: [*check_errors, *change_errors]
        "201": &approval
          description: The approval.
          content: {application/json: {schema: {$ref: "#/components/schemas/Approval"}}}
        "200": {<<: *approval, description: The same request is pending already.}

  /v1/approvals/{id}:
    parameters: &approval_id [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getApproval
      summary: One approval
      x-role: viewer
      responses:
        <<: *lookup_errors
        "200": *approval

  /v1/approvals/{id}/approve:
    parameters: *approval_id
    post:
      operationId: approve
      summary: Grants a pending request
      description: No token that asked for it may, even an admin's.
      x-role: approver
      requestBody: &approval_decision
        required: false
        content: {application/json: {schema: {$ref: "#/components/schemas/ApprovalDecision"}}}
      responses: &approval_decided
        <<: [*lookup_errors, *change_errors]
        "200": *approval

  /v1/approvals/{id}/refuse:
    parameters: *approval_id
    post:
      operationId: refuse
      summary: Refuses a pending request, or takes back an approval that is still in force
      x-role: approver
      requestBody: *approval_decision
      responses: *approval_decided

components:
  schemas:
    ProposedRequest:
      <<: *closed
      required: [url]
      properties:
        url: {type: string, maxLength: 8192, description: "http://..., https://... or HOST:PORT."}
        method:
          type: [string, "null"]
          description: For a URL. The default is GET, or POST with `model` or `server_tools`. The gateway sees it in plain HTTP and inspected requests.
        size: {anyOf: [{$ref: "#/components/schemas/Size"}, {type: "null"}], description: Of its body.}
        key:
          enum: [placeholder, own, null]
          description: The kind of key in its headers. One in the URL's query is found as the proxy finds it.
        model: {type: [string, "null"], description: "The model that its body names, if it is a model call."}
        server_tools:
          type: [array, "null"]
          minItems: 1
          maxItems: 16
          items: *text
          description: "The provider-side tools that a model call uses, by their names in a rule's `server_tools`."
        dry_run: &dry_run {type: [boolean, "null"], default: false, description: Nothing is counted or recorded.}
    ProposedToolCall:
      <<: *closed
      required: [tool]
      properties:
        tool: *text
        parameters: {type: [object, "null"]}
        source_file: {type: [string, "null"], maxLength: 1024, description: "Where the call came from. It is recorded, and an approval is bound to it."}
        dry_run: *dry_run
    Ruling:
      <<: *closed
      required: [allowed, verdict, reason, detail, rule, approval, contained]
      properties:
        allowed: {type: boolean, description: "In monitor mode, also true of what would be denied."}
        verdict: {$ref: "#/components/schemas/Verdict"}
        reason: {anyOf: [{$ref: "#/components/schemas/Reason"}, {enum: [approval_required, null]}]}
        detail: {<<: *text_or_null, description: The reason in words.}
        rule: {<<: *text_or_null, description: The rule or tool that decided.}
        approval: {<<: *text_or_null, description: "The id of the approval that allows it, refused it, or is awaited."}
        contained: {type: boolean, description: "Whether the sandbox is contained, after this check."}
        inspected: {type: boolean, description: Whether the proxy decrypts the request.}
        credential: {<<: *text_or_null, description: The name of the credential that the gateway attaches to it.}
        depends_on_body:
          type: array
          items: *text
          description: "What the body of an allowed request must satisfy, in words. The verdict takes all of these to hold."

    ApprovalStatus: {x-enum: APPROVAL_STATUSES}
    ApprovalRequest:
      <<: *closed
      required: [sandbox, destination]
      properties:
        sandbox: {$ref: "#/components/schemas/SandboxId"}
        destination:
          type: string
          description: One name or address, with no wildcard or range.
          examples: [files.example, "https://files.example", "https://files.example/data/", "203.0.113.7:5432"]
        methods:
          type: [array, "null"]
          minItems: 1
          maxItems: 16
          items: *text
          description: "Only these, for a URL. An https URL is inspected if it has these or a path, or if the policy inspects its name."
        credential:
          type: [string, "null"]
          description: >-
            For an https URL: the credential to attach. Unless the sandbox's rules send it to that host already, only an admin can approve.
            One that has a budget, or is for a model's API, is refused.
        sandbox_keys:
          type: [boolean, "null"]
          description: "For an https URL: true lets the sandbox's own keys leave, even if a rule for that host holds them back."
        duration:
          anyOf: [{$ref: "#/components/schemas/Duration"}, {type: "null"}]
          description: How long it stays open once approved, from 1s to 24h. The default is 15m.
        timeout:
          anyOf: [{$ref: "#/components/schemas/Duration"}, {type: "null"}]
          description: How long it waits for an answer, likewise.
        why: {type: [string, "null"], maxLength: 1024}
    ApprovalDecision:
      <<: *closed
      properties:
        note: {type: [string, "null"], maxLength: 1024}
        hash: {<<: *text_or_null, description: "The approval's, as the approver saw it. Any other is a conflict."}
    RequestedDestination:
      <<: *closed
      required: [ports, protocols]
      properties:
        host: *text
        cidr: {type: string, description: One address.}
        ports: {type: array, items: *port}
        protocols: *texts
        paths: *texts
        methods: *texts
        inspect: {const: true}
        credential: *text
        sandbox_keys: {type: boolean}
    RequestedToolCall:
      <<: *closed
      required: [tool, parameters, source_file]
      properties: {tool: *text, parameters: {type: object}, source_file: *text_or_null}
    Approval:
      <<: *closed
      required:
        [id, status, kind, sandbox, generation, policy, labels, request, opens, hash, duration, why, requested_by,
         requested_at, expires_at, decided_by, decided_at, note, earlier_approval, used_at]
      properties:
        id: {type: string, pattern: "^[a-z0-9-]+$"}
        status: {$ref: "#/components/schemas/ApprovalStatus"}
        kind: {enum: [destination, tool]}
        sandbox: {$ref: "#/components/schemas/SandboxId"}
        generation: {$ref: "#/components/schemas/Generation"}
        policy: {$ref: "#/components/schemas/Name"}
        labels: {$ref: "#/components/schemas/Labels"}
        request:
          description: All that it allows. A destination is in the long form of a rule.
          oneOf: [{$ref: "#/components/schemas/RequestedDestination"}, {$ref: "#/components/schemas/RequestedToolCall"}]
        opens: {<<: *text_or_null, description: "What a destination's `request` lets through, in words. Null for a tool call."}
        needs_admin: {const: true, description: "It uses a credential that the sandbox's rules do not send to that host, so only an admin can approve it."}
        hash: {type: string, pattern: "^[0-9a-f]{64}$", description: "It covers the sandbox, its generation, `request` and `duration`."}
        duration: {type: [number, "null"], description: "In seconds. Null for a tool call, which is allowed once."}
        why: *text_or_null
        requested_by: {$ref: "#/components/schemas/Name"}
        requested_at: {$ref: "#/components/schemas/Time"}
        expires_at:
          $ref: "#/components/schemas/Time"
          description: While pending, when it lapses unanswered; once approved, when it closes or lapses unused.
        decided_by: {<<: *text_or_null, description: An expired approval without it was never answered.}
        decided_at: {$ref: "#/components/schemas/TimeOrNull"}
        note: *text_or_null
        earlier_approval:
          <<: *closed
          type: [object, "null"]
          description: The approval that a refusal took back.
          required: [by, at, note]
          properties: {by: *text, at: {$ref: "#/components/schemas/Time"}, note: *text_or_null}
        used_at: {$ref: "#/components/schemas/TimeOrNull"}
    ApprovalPage:
      <<: *closed
      required: [approvals, next_cursor]
      properties:
        approvals: {type: array, items: {$ref: "#/components/schemas/Approval"}}
        next_cursor: *next_cursor
    Sandbox:
      properties:
        usage:
          properties:
            tool_violations: {<<: *number, description: Refused tool calls since its last release.}
    Event:
      properties:
        tool_call: {$ref: "#/components/schemas/ToolCallEvent"}
        approval: {$ref: "#/components/schemas/ApprovalEvent"}
    ToolCallEvent:
      <<: *closed
      required: [tool, hash, token]
      properties:
        tool: {<<: *text, description: The tool's name.}
        parameters: {type: object, description: "The call's parameters, unless they are over 2 KiB."}
        excerpt: {type: string, description: The start of their JSON if they are.}
        source_file: {<<: *text, description: Where the runner says that the call came from.}
        hash: {<<: *text, description: "The call's hash, as an approval of it has."}
        token: {$ref: "#/components/schemas/Name", description: The name of the token that asked.}
        detail: {<<: *text, description: Why the call was not allowed.}
        approval: {<<: *text, description: "The id of the approval that allows it, refused it, or is awaited."}
    ApprovalEvent:
      <<: *closed
      required: [id, status, kind, hash, requested_by, expires_at]
      properties:
        id: {<<: *text, description: The approval's id.}
        status: {$ref: "#/components/schemas/ApprovalStatus", description: Its status after the change.}
        kind: {enum: [destination, tool], description: What it asks for.}
        request: {type: object, description: "The destination or call, unless it is over 2 KiB."}
        excerpt: {type: string, description: The start of its JSON if it is.}
        hash: {<<: *text, description: "The hash of the sandbox, its generation, the request and the duration."}
        duration: {type: number, description: The seconds for which a destination is open.}
        why: {<<: *text, description: The asker's reason.}
        requested_by: {<<: *text, description: The name of the token that asked.}
        expires_at: {$ref: "#/components/schemas/Time", description: When it lapses or closes.}
        decided_by: {<<: *text, description: The name of the token that decided.}
        note: {<<: *text, description: The approver's note.}
