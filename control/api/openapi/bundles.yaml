paths:
  /v1/incidents/{id}/bundle:
    parameters: [{$ref: "#/components/parameters/incident"}]
    get:
      operationId: getIncidentBundle
      summary: An incident's report, events, packets and definitions, as a tar file with a signed manifest
      description: >-
        It is an `audit` event unless it is a HEAD. Two are made at a time, and a third gets 429. It is gathered in
        `state_dir` before it is sent. A failure midway ends the connection short of `Content-Length`.
      x-role: viewer
      responses:
        <<: *lookup_errors
        "507": {$ref: "#/components/responses/NotStored"}
        "200":
          description: The file.
          headers:
            Content-Disposition: {required: true, schema: {type: string}}
          content: {application/x-tar: {schema: {type: string, format: binary}}}

  /v1/bundle-key:
    get:
      operationId: getBundleKey
      summary: The public key that checks this gateway's bundles
      x-role: viewer
      responses:
        <<: *read_errors
        "200":
          description: An Ed25519 key, in PEM.
          content: {application/x-pem-file: {schema: {type: string}}}
