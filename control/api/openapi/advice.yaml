paths:
  /v1/session:
    get:
      operationId: getSession
      summary: The token that asks
      x-role: viewer
      responses:
        <<: *read_errors
        "200": {description: The token., content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}

  /v1/overview:
    get:
      operationId: getOverview
      summary: The status, what waits for a person, the disk, and the last hour's traffic and denials
      x-role: viewer
      parameters:
        - {name: since, in: query, description: Only points after this., schema: {$ref: "#/components/schemas/Moment"}}
      responses:
        <<: *read_errors
        "200":
          description: The overview.
          content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}

  /v1/reasons:
    get:
      operationId: listReasons
      summary: Every reason for a denial
      x-role: viewer
      responses:
        <<: *read_errors
        "200":
          description: The reasons.
          content: {application/json: {schema: {$ref: "#/components/schemas/ReasonList"}}}

  /v1/policies/{name}/text:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: getPolicyText
      summary: A policy as YAML, to edit
      description: Comments are not stored, but each rule's `why` is.
      x-role: viewer
      responses:
        <<: *lookup_errors
        "200":
          description: The text.
          content: {application/json: {schema: {$ref: "#/components/schemas/PolicyText"}}}

  /v1/policies/{name}/preview:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: previewPolicy
      summary: Checks a policy's text, and says what it would change from the saved policy
      description: >-
        It changes nothing, and the policy need not exist. Errors in the text are part of a 200. It reads the
        policy's newest 100,000 events and 20,000 open flows, follows 100,000 pins, connections and destinations, and takes at
        most 10 seconds; past any of these `complete` is false. Two requests that read events run at once, as do two
        other requests for advice; one more waits a second, and then gets a 429.
      x-role: viewer
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PreviewRequest"}}}
      responses:
        <<: *read_errors
        "200":
          description: The preview.
          content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}

  /v1/policies/{name}/explain:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: explainPolicy
      summary: Whether a policy, or a draft of it, lets a sandbox reach a destination
      description: It goes by the rules alone, without any sandbox's budgets, containment or own `allow`.
      x-role: viewer
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ExplainRequest"}}}
      responses:
        <<: *lookup_errors
        "200":
          description: The explanation.
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}

  /v1/policies/{name}/suggestion:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: suggestPolicy
      summary: This policy, enforced, with the fewest sensible rules for what its sandboxes did
      description: Its work is bounded as a preview's is.
      x-role: viewer
      parameters:
        - {$ref: "#/components/parameters/sandbox"}
        - {$ref: "#/components/parameters/label"}
        - {name: since, in: query, schema: {$ref: "#/components/schemas/Moment"}}
        - {name: until, in: query, schema: {$ref: "#/components/schemas/Moment"}}
      responses:
        <<: *read_errors
        "200":
          description: The suggestion.
          content: {application/json: {schema: {$ref: "#/components/schemas/Suggestion"}}}

  /v1/remedy:
    post:
      operationId: findRemedy
      summary: A denial in plain words, and what would allow it
      description: It evaluates one event under the policy as it is now, so the next step of the same task may be denied too.
      x-role: viewer
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RemedyRequest"}}}
      responses:
        <<: *read_errors
        "200":
          description: The remedy.
          content: {application/json: {schema: {$ref: "#/components/schemas/Remedy"}}}

components:
  schemas:
    Overview:
      <<: *closed
      required: [now, status, counts, disk, interval, series]
      properties:
        now: {$ref: "#/components/schemas/Time"}
        status: {$ref: "#/components/schemas/Status"}
        counts:
          <<: *closed
          required: [open_incidents, pending_approvals]
          properties: {open_incidents: *number, pending_approvals: *number}
        disk:
          description: In bytes, of the file system that holds `state_dir`. Null until it has been read.
          type: [object, "null"]
          additionalProperties: false
          required: [size, free, used]
          properties:
            size: *number
            free: *number
            used: {<<: *number, description: By the files in `state_dir`.}
        interval: {<<: *number, description: Seconds between points.}
        series:
          description: Oldest first. At most an hour's, and none from before the gateway started.
          type: array
          items: {$ref: "#/components/schemas/Point"}
    Point:
      <<: *closed
      required: [at, seconds, upload_bps, download_bps, denials, would_deny, flows]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        seconds: {<<: *amount, description: "The time that it covers, up to `at`."}
        upload_bps: {<<: *amount, description: Bits a second that were sent to the world.}
        download_bps: {<<: *amount, description: Bits a second that were sent to sandboxes.}
        denials:
          <<: *closed
          description: How many there were in that time.
          required: [critical, high, medium, low]
          properties: {critical: *number, high: *number, medium: *number, low: *number}
        would_deny: {<<: *number, description: What monitor mode let through in that time.}
        flows: {<<: *number, description: Open at its end.}
    ReasonList:
      <<: *closed
      required: [reasons]
      properties:
        reasons:
          type: array
          items:
            <<: *closed
            required: [name, severity, text]
            properties:
              name: {$ref: "#/components/schemas/Reason"}
              severity: {$ref: "#/components/schemas/Severity"}
              text: *text
    PolicyText:
      <<: *closed
      required: [name, source, text]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        source: {enum: [api, file], description: Only the file can change a policy that it defines.}
        text: *text
    Finding:
      <<: *closed
      required: [message, field, line, column]
      properties:
        message: *text
        field: {<<: *text_or_null, examples: ["allow[0].ports"]}
        line: &position {type: [integer, "null"], minimum: 1}
        column: *position
    PreviewRequest:
      <<: *closed
      required: [text]
      properties:
        text: &draft {type: string, description: "One policy's body, as YAML or JSON. At most 256 KiB, 50,000 values with aliases expanded, and 256 presets."}
        changes: {type: boolean, default: true, description: "False only checks the text, which is quick."}
        usage: {type: boolean, default: false, description: "True gives `sandboxes` and `exhausted` even without `changes`."}
        since: {$ref: "#/components/schemas/Moment"}
    Preview:
      <<: *closed
      required: [valid, errors, warnings, definition, rules, changes, sandboxes, exhausted]
      properties:
        valid: *flag
        errors: &findings {type: array, items: {$ref: "#/components/schemas/Finding"}}
        warnings: *findings
        definition: &definition
          description: The body to PUT.
          oneOf: [{$ref: "#/components/schemas/PolicyDefinition"}, {type: "null"}]
        rules:
          type: [array, "null"]
          maxItems: 1000
          items: {$ref: "#/components/schemas/RuleSummary"}
          description: The first 1,000 entries of `allow`.
        changes: {oneOf: [{$ref: "#/components/schemas/Changes"}, {type: "null"}]}
        sandboxes: {type: [integer, "null"], description: How many are under the policy now.}
        exhausted: {type: [array, "null"], items: {$ref: "#/components/schemas/Exhausted"}}
    RuleSummary:
      <<: *closed
      description: An entry of `allow`, with its defaults filled in. An empty list restricts nothing, but for `server_tools`.
      required: [rule, line, protocols, methods, paths, inspection]
      properties:
        rule: {<<: *text, description: "Its host or range, or `preset NAME`."}
        line: *number
        protocols: *texts
        methods: *texts
        paths: *texts
        inspection:
          type: [object, "null"]
          additionalProperties: false
          description: Null unless the entry has the proxy decrypt TLS.
          required: [access, calls_models, credential, sandbox_keys, repos, models, server_tools]
          properties:
            access: {enum: [read, write]}
            calls_models: {<<: *flag, description: It admits model calls.}
            credential: *text_or_null
            sandbox_keys: {<<: *flag, description: The sandbox's own keys may leave.}
            repos: {<<: *texts, description: "Its `repos`, or its `projects`."}
            models: *texts
            server_tools: *texts
    Exhausted:
      <<: *closed
      description: >-
        A limit of the draft that a running sandbox has reached already. Saving contains it at once for `runtime`, at its
        next byte for a total, and at its next such denial for a count of `contain`. The others refuse what is new.
      required: [sandbox, limit, used, forfeited, allowed]
      properties:
        sandbox: *text
        limit:
          enum: [runtime, total_upload, total_download, lookups, open_connections, violations, denied_lookups, tool_violations, tokens, spend]
        rule: {<<: *text, description: "If the limit is a rule's own."}
        credential: {<<: *text, description: "If the limit is that of a credential which the draft names."}
        used: {<<: *amount, description: "In bytes, seconds, times, tokens or money."}
        forfeited: {<<: *number, description: "Lost in crashes. It counts towards the limit too."}
        allowed: *amount
    Changes:
      <<: *closed
      description: The recorded events, run through the saved policy and through the draft. `policy diff --json` has these lists too.
      required:
        [events, judged, newly_denied, newly_allowed, emptied, reclassified, credential_changed, newly_contained,
         no_longer_contained, unchanged, complete, gaps, unknown]
      properties:
        events: {<<: *number, description: Those under this policy that were read.}
        judged: {<<: *number, description: The attempts among them.}
        newly_denied: &changes
          type: array
          maxItems: 1000
          items: {$ref: "#/components/schemas/Change"}
          description: What gets a stricter `verdict` than it `was` given, in the order allow, would_deny, deny.
        newly_allowed: {<<: *changes, description: The reverse.}
        emptied: {<<: *changes, description: "Lookups that would get an empty answer, for want of `dns_types`."}
        reclassified: {<<: *changes, description: "The same verdict, for another reason."}
        credential_changed: {<<: *changes, description: "Requests that both allow, with another credential or with none."}
        newly_contained: &containments
          type: array
          maxItems: 1000
          items: {$ref: "#/components/schemas/PredictedContainment"}
          description: >-
            Sandboxes that the draft would have contained, or contained sooner, had it been in force. Saving contains none for its
            past violations.
        no_longer_contained: {<<: *containments, description: The reverse.}
        unchanged: {type: boolean, description: "True if something was evaluated, it is complete, and all tables and `exhausted` are empty."}
        complete: {type: boolean, description: False if there are `gaps`.}
        gaps: {<<: *texts, description: "What could not be evaluated, so that more may differ."}
        unknown: {<<: *texts, description: "What the comparison takes for granted, and then the `gaps`."}
    Change:
      <<: *closed
      required: [destination, kind, verdict, was, events, sandboxes]
      properties:
        destination: {<<: *text, description: "A name, an address or a tool."}
        port: *port
        kind: &kind {enum: [lookup, inbound, tls, http, quic, tcp, udp, icmp, tool, other]}
        verdict: {$ref: "#/components/schemas/Verdict"}
        rule: {<<: *text, description: "The rule or tool that allows it, or the `deny` entry."}
        reason: &predicted_reason {oneOf: [{$ref: "#/components/schemas/Reason"}, {const: approval_required}]}
        severity: {$ref: "#/components/schemas/Severity"}
        violation: *flag
        was: {$ref: "#/components/schemas/Verdict"}
        was_reason: *predicted_reason
        credential: {<<: *text, description: The one that the draft attaches.}
        was_credential: {<<: *text, description: "In `credential_changed`: the one that the saved policy attaches."}
        approved: {const: true, description: An approval opened it in the recorded run.}
        events: *number
        sandboxes: *number
        requests: {<<: *texts, description: "Up to three examples: requests, or a tool's parameters."}
    PredictedContainment:
      <<: *closed
      required: [sandbox, generation, cause, at]
      properties:
        sandbox: *text
        generation: *number
        cause: {$ref: "#/components/schemas/IncidentCause"}
        reason: {$ref: "#/components/schemas/Reason"}
        at: {$ref: "#/components/schemas/Time"}
        destination: *text
        port: *port
        kind: *kind
        postponed: {type: boolean, description: "In `no_longer_contained`: the draft contains it too, but later."}
    ExplainRequest:
      <<: *closed
      required: [url]
      properties:
        url: {type: string, description: "A URL or HOST:PORT."}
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
        protocol: {enum: [tls, http, quic, tcp, udp, null]}
        text: {<<: *draft, type: [string, "null"], description: A draft to use in place of the saved policy. One with errors gets a 400.}
    Explanation:
      <<: *closed
      required: [allowed, summary, reason, severity, rule, missing, change, inspected, credential, depends_on_body, notes, mode]
      properties:
        allowed: {type: boolean, description: "By the rules, whatever the mode."}
        summary: *text
        reason: {oneOf: [{$ref: "#/components/schemas/Reason"}, {type: "null"}]}
        severity: {oneOf: [{$ref: "#/components/schemas/Severity"}, {type: "null"}]}
        rule:
          type: [object, "null"]
          additionalProperties: false
          required: [kind, text, why, line]
          properties:
            kind: {enum: [allow, deny, ignore, closest]}
            text: *text
            why: *text_or_null
            line: {<<: *position, description: In the draft or else in the policy's text.}
        missing: &missing {<<: *text_or_null, description: "A rule for `allow` that would admit it, as one line of YAML."}
        change: {<<: *text_or_null, description: "In place of `missing`: the keys to set on the closest rule, as one line of YAML."}
        inspected: {type: boolean, description: Whether the proxy decrypts the request.}
        credential: {<<: *text_or_null, description: The name of the credential that the gateway attaches to it.}
        depends_on_body:
          type: array
          items: *text
          description: "What the body of an allowed request must satisfy, in words. The verdict takes all of these to hold."
        notes: *texts
        mode: {$ref: "#/components/schemas/Mode"}
    Suggestion:
      <<: *closed
      required: [events, sandboxes, text, definition, complete]
      properties:
        events: *number
        sandboxes: *number
        text: {<<: *text_or_null, description: "YAML, with what was seen and what differs from the saved policy in comments. Null if no traffic is recorded."}
        definition: *definition
        complete: {type: boolean, description: False if a limit on the work left something out.}
    RemedyRequest:
      <<: *closed
      required: [event]
      properties:
        event: {type: object, description: "An event that has `sallyport.reason`, as the gateway gave it."}
    Remedy:
      <<: *closed
      required: [reason, severity, why, fix, advice, rule, policy]
      properties:
        reason: {$ref: "#/components/schemas/Reason"}
        severity: {$ref: "#/components/schemas/Severity"}
        why: {type: string, description: "What was tried, and why it was refused. It quotes the sandbox's text."}
        fix:
          description: >-
            `rule`: add `rule` to `allow`. `change`: set the keys in `rule` on the event's rule.
            `deny`: a `deny` entry must go. `limit`: a limit must rise. `setting`:
            something else must change. `none`: nothing can allow it. `allowed`: the policy has come to allow it.
          enum: [rule, change, deny, limit, setting, none, allowed]
        advice: {type: string, description: "What to do, in a sentence or two."}
        rule: {<<: *missing, description: "The rule to add or the keys to set, as one line of YAML."}
        policy: *text_or_null
