paths:
  /v1/incidents:
    get:
      operationId: listIncidents
      summary: Incidents, newest first
      description: A page ends at 16 MiB, so it may be short and still have a `next_cursor`.
      x-role: viewer
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/IncidentStatus"}}
        - {$ref: "#/components/parameters/sandbox"}
        - {name: cause, in: query, schema: {$ref: "#/components/schemas/IncidentCause"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        <<: *read_errors
        "200":
          description: One page.
          content: {application/json: {schema: {$ref: "#/components/schemas/IncidentPage"}}}
    post:
      operationId: openIncident
      summary: Reports a detection, and contains its sandbox if told to, even when the disk is full
      description: It works for a generation that has been removed too, and then contains nothing.
      x-role: runner
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Detection"}}}
      responses:
        <<: *change_errors
        "200": &incident
          description: The incident.
          content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}
        "201": {<<: *incident, description: The new incident. A `key` that was seen before gives 200 and its incident.}
        "404": {$ref: "#/components/responses/NotFound"}

  /v1/incidents/{id}:
    parameters: [{$ref: "#/components/parameters/incident"}]
    get:
      operationId: getIncident
      summary: One incident
      x-role: viewer
      responses:
        <<: *lookup_errors
        "200": *incident

  /v1/incidents/{id}/close:
    parameters: [{$ref: "#/components/parameters/incident"}]
    post:
      operationId: closeIncident
      summary: Closes an incident with a review, and releases no sandbox
      description: It is a conflict if it is closed already.
      x-role: approver
      requestBody:
        required: true
        content:
          application/json:
            schema: {<<: *closed, required: [note], properties: {note: {type: string, minLength: 1, maxLength: 4096}}}
      responses:
        <<: *change_errors
        "200": *incident
        "404": {$ref: "#/components/responses/NotFound"}

  /v1/incidents/{id}/events:
    parameters: [{$ref: "#/components/parameters/incident"}]
    get:
      operationId: getIncidentEvents
      summary: The events of an incident's generation, oldest first, with those that the journal has lost since
      x-role: viewer
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        <<: *lookup_errors
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/EventPage"}}}}

  /v1/incidents/{id}/definitions:
    parameters: [{$ref: "#/components/parameters/incident"}]
    get:
      operationId: getIncidentDefinitions
      summary: The sandbox and its policy as they stood when the incident opened
      x-role: viewer
      responses:
        <<: *lookup_errors
        "200":
          description: >-
            Each has the hosts that its presets allowed (`presets`) and ignored (`preset_ignore`), and is null if it was not known
            by then.
          content:
            application/json:
              schema:
                <<: *closed
                required: [sandbox, policy]
                properties: {sandbox: {type: [object, "null"]}, policy: {type: [object, "null"]}}

components:
  parameters:
    incident: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/IncidentId"}}

  schemas:
    IncidentId: {type: string, maxLength: 32, pattern: "^[a-z0-9-]+$"}
    IncidentStatus: {enum: [open, closed]}
    HookStatus: {x-enum: HOOK_STATUSES}
    Related:
      type: array
      maxItems: 64
      description: Other sandboxes that had a part in it.
      items:
        <<: *closed
        required: [sandbox]
        properties:
          gateway: {type: string, maxLength: 256, description: The `name` of its gateway.}
          sandbox: {type: string, maxLength: 256, description: Its id.}
          generation: {$ref: "#/components/schemas/Generation", description: Its generation.}
    Detection:
      <<: *closed
      description: The body has at most 16 KiB.
      required: [summary, sandbox]
      properties:
        summary: {type: string, minLength: 1, maxLength: 1024, description: "Why, in one sentence."}
        key:
          type: [string, "null"]
          minLength: 1
          maxLength: 256
          description: >-
            A repeat answers 200 with the same incident, for as long as that is stored. It contains nothing, and only adds new
            `related` entries to an open incident.
        sandbox: {$ref: "#/components/schemas/SandboxId"}
        generation: {type: [integer, "null"], minimum: 1, description: "By default the latest, which may have been removed."}
        detector: {type: [string, "null"], minLength: 1, maxLength: 64, description: What noticed it.}
        contain:
          type: [boolean, "null"]
          default: false
          description: >-
            True contains that generation with the cause `detector`, and runs the hooks. If it is contained already or removed,
            no hook runs, the incident has `contained: false`, and its timeline says why.
        related: {anyOf: [{$ref: "#/components/schemas/Related"}, {type: "null"}]}
        evidence: {type: [object, "null"], description: Anything for the reviewer.}
    HookResult:
      <<: *closed
      required: [name, status, attempts, started_at, finished_at, code, output, error, truncated]
      properties:
        name: *text
        status: {$ref: "#/components/schemas/HookStatus"}
        attempts: *number
        started_at: {$ref: "#/components/schemas/TimeOrNull"}
        finished_at: {$ref: "#/components/schemas/TimeOrNull"}
        code: {type: [integer, "null"], description: The exit status or HTTP status.}
        output: *text
        error: *text_or_null
        truncated: *flag
    Incident:
      <<: *closed
      description: >-
        The sandbox's policy, labels and addresses are as they were when the incident opened. Names come from the sandbox, so
        show them as text.
      required:
        [id, gateway, status, opened_at, closed_at, cause, summary, contained, sandbox, generation, policy, labels,
         addresses, note, violations, detector, key, related, evidence, hooks, hooks_finished, timeline, review]
      properties:
        <<: &incident_facts
          id: {$ref: "#/components/schemas/IncidentId", description: The incident's id.}
          status: {$ref: "#/components/schemas/IncidentStatus", description: It is open until it has been reviewed.}
          cause: {$ref: "#/components/schemas/IncidentCause", description: What opened it.}
          summary: {<<: *text, description: "Why, in one sentence. It may quote names that the sandbox chose."}
          contained: {type: boolean, description: Whether it came with a containment. A release does not change it.}
          detector: {<<: *text_or_null, description: A detection's `detector`.}
          key: {<<: *text_or_null, description: A detection's `key`.}
        gateway: *text
        opened_at: {$ref: "#/components/schemas/Time"}
        closed_at: {$ref: "#/components/schemas/TimeOrNull"}
        sandbox: {$ref: "#/components/schemas/SandboxId"}
        generation: {$ref: "#/components/schemas/Generation"}
        policy: *text_or_null
        labels: {$ref: "#/components/schemas/Labels"}
        addresses: *texts
        note: {<<: *text_or_null, description: The note of an operator's containment.}
        violations: &incident_violations
          type: array
          maxItems: 32
          description: >-
            The latest denials that counted towards the limit of `contain` that was reached, oldest first. A spent budget or
            runtime has one.
          items:
            <<: *closed
            required: [reason, name, address, port]
            properties:
              name: {<<: *text_or_null, description: "The host's name, or a refused tool's."}
              address: {<<: *text_or_null, description: The destination's address.}
              port: {<<: *port, type: [integer, "null"], description: The destination's port.}
              reason: {$ref: "#/components/schemas/Reason", description: Why it was denied.}
              request: {<<: *text, description: "Of a denied request: its method, its path and any `route_query`, cut to 160 bytes."}
              budget:
                <<: *closed
                description: Of a spent byte budget. All but `rule` are bytes.
                required: [rule, limit, used, forfeited, size]
                properties:
                  rule: {type: [string, "null"], description: "The rule whose own budget it is, or null for the policy's."}
                  limit: {<<: *number, description: The budget.}
                  used: {<<: *number, description: What had been forwarded.}
                  forfeited: {<<: *number, description: What crashes had cost besides.}
                  size: {<<: *number, description: What did not fit.}
        related: {$ref: "#/components/schemas/Related"}
        evidence: {type: object}
        hooks: {type: array, items: {$ref: "#/components/schemas/HookResult"}}
        hooks_finished: {type: boolean, description: True once no more hooks will run for it.}
        timeline:
          type: array
          description: Oldest first. A violation from before a restart has the containment's time.
          items:
            <<: *closed
            required: [at, kind, text, by]
            properties:
              at: {$ref: "#/components/schemas/Time"}
              kind: {enum: [violation, detection, containment, hook, restart, release, removal, evidence, review]}
              text: *text
              by: {<<: *text_or_null, description: A token's name.}
        review: &incident_review
          type: [object, "null"]
          additionalProperties: false
          description: The review that closed it.
          required: [note, by, at]
          properties:
            note: {<<: *text, description: What the review found.}
            by: {<<: *text, description: The name of the reviewer's token.}
            at: {$ref: "#/components/schemas/Time", description: When it was closed.}
    IncidentPage:
      <<: *closed
      required: [incidents, next_cursor]
      properties:
        incidents: {type: array, items: {$ref: "#/components/schemas/Incident"}}
        next_cursor: *next_cursor
    Event:
      properties:
        incident:
          <<: *closed
          required: [id, status, cause, summary, contained]
          properties:
            <<: *incident_facts
            violations: *incident_violations
            related: {$ref: "#/components/schemas/Related"}
            hooks: {type: object, additionalProperties: *text, description: Each hook's status.}
            review: *incident_review
            truncated: {<<: *flag, description: True if members were left out for their size.}
