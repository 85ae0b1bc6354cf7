paths:
  /v1/captures:
    get:
      operationId: exportCapture
      summary: Captured packets, as one file in order of time
      description: >-
        Every role may read what sandboxes sent. Without parameters it has every packet that is kept. It includes what the workers had queued when it was asked
        for, and is an `audit` event unless it is a HEAD. A failure midway ends the connection without the last chunk.
        It also ends when its token does, or when it is not read for 30 seconds.
        Losses that are found while it is sent follow in `Sallyport-Lost` and `Sallyport-Losses` trailers.
        The trailer `Sallyport-Packets` has the number of packets that were sent.
      x-role: viewer
      parameters:
        - name: sandbox
          in: query
          description: Its current generation, or else its latest.
          schema: {$ref: "#/components/schemas/SandboxId"}
        - name: generation
          in: query
          description: That generation instead. 0 stands for the packets that are no sandbox's.
          schema: {type: integer, minimum: 0}
        - {name: flow, in: query, description: An event's `flow_id`., schema: {type: integer, minimum: 1}}
        - name: incident
          in: query
          description: The generations that the incident names on this gateway, up to 256, from their start.
          schema: {type: string}
        - {name: since, in: query, description: At or after this., schema: {$ref: "#/components/schemas/Moment"}}
        - {name: until, in: query, description: Before this., schema: {$ref: "#/components/schemas/Moment"}}
        - name: filter
          in: query
          description: A BPF filter without host names. It sees through VLAN tags unless it has the word `vlan`.
          schema: {type: string, maxLength: 1024}
        - {name: format, in: query, description: "pcapng has nanoseconds, and pcap microseconds.", schema: {enum: [pcapng, pcap], default: pcapng}}
        - name: own
          in: query
          description: Whether the packets that the gateway made are included.
          schema: {type: boolean, default: true}
        - name: leg
          in: query
          description: >-
            Which leg of each inspected connection is included: what passed between the sandbox and the proxy, or between the proxy and the server.
            Both have the same addresses and ports, so one file cannot hold the two.
          schema: {enum: [client, server], default: client}
      responses:
        <<: *lookup_errors
        "200":
          description: The file.
          headers:
            Content-Disposition: {required: true, schema: {type: string}}
            Sallyport-Expected-Size:
              description: Roughly its bytes, if no packet were filtered out.
              required: true
              schema: {type: integer}
            Sallyport-Lost:
              description: The packets that its sandboxes lost in spans of time that meet its own.
              required: true
              schema: {type: integer}
            Sallyport-Losses:
              description: A sentence for each cause, with commas between them. A crash is one, though its packets are not counted.
              schema: {type: string}
          content:
            application/x-pcapng: {schema: {type: string, format: binary}}
            application/vnd.tcpdump.pcap: {schema: {type: string, format: binary}}
