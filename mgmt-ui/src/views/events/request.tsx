/** What an event says about its request, and about the model that the request calls. */
import type { Event } from "api-types";
import { CodeList, CredentialLink } from "../../components/inline-values";
import { CodeBlock, PropertyList } from "../../components/layout";
import { bytes, count, duration, money, parseTimestamp } from "../../text/format";

type Model = NonNullable<Event["sallyport"]["model"]>;

/** Queries are seldom recorded, but git's fetch and push differ by the parameter of their route. */
export function targetOf({ http, sallyport: { request } }: Event): string {
  const url = http?.url ?? "";
  return request?.route_query && !url.includes("?") ? `${url}?${request.route_query}` : url;
}

/** A refused request's body has seldom arrived, and a plain one's is not counted. */
export function bodySizeOf({ sallyport: { request } }: Event): number | undefined {
  return request?.sent ? request.size : (request?.stated_size ?? request?.size);
}

/** How an inspected request ended. A status alone would hide that its response was cut short. */
export function outcomeOf({ event_type, http, sallyport }: Event): string | undefined {
  const { inspected, request, verdict } = sallyport;
  if (event_type !== "http" || !inspected) return undefined;
  if (http?.status === undefined) return request?.complete ? undefined : "no response";
  return request?.complete || verdict === "deny" ? `${http.status}` : `${http.status}, cut short`;
}

function tokensOf(model: Model): string | false {
  const { input_tokens: input, output_tokens: output = 0 } = model;
  const { cache_read_tokens: read, cache_write_tokens: written } = model;
  if (input === undefined) return false;
  const cached = [
    read && `${count(read)} read from the cache`,
    written && `${count(written)} written to the cache`,
  ].filter(Boolean);
  const parts = cached.length > 0 ? ` (${cached.join(", ")})` : "";
  const estimate = model.estimated ? ", by the gateway's upper estimate" : "";
  return `${count(input)} in${parts}, ${count(output)} out${estimate}`;
}

function timeTaken({ timestamp, sallyport: { request } }: Event): string | undefined {
  if (!request?.start) return undefined;
  const milliseconds = parseTimestamp(timestamp) - parseTimestamp(request.start);
  return milliseconds < 10_000 ? `${count(milliseconds)} ms` : duration(milliseconds / 1000);
}

export function RequestProperties({ event }: { event: Event }) {
  const { http, sallyport } = event;
  const { request, credential, model } = sallyport;
  const headers = http?.request_headers?.map(({ name = "", value = "" }) => `${name}: ${value}`);
  const body = http?.http_request_body_printable;
  const size = bodySizeOf(event);
  const sizes = [
    size !== undefined && `${bytes(size)} up`,
    http?.length !== undefined && `${bytes(http.length)} down`,
  ];
  return (
    <PropertyList
      of={{
        Request: http?.http_method && (
          <code>
            {http.http_method} {targetOf(event)}
          </code>
        ),
        "Acts as": request?.override_method && <code>{request.override_method}</code>,
        WebSocket: request?.message ? "One message" : request?.websocket && "Asked for",
        Status: outcomeOf(event),
        Sent: request?.sent === false && "Nothing reached the server",
        Sizes: sizes.filter(Boolean).join(", "),
        Took: timeTaken(event),
        Credential: credential && <CredentialLink name={credential} />,
        Key: request?.own_key && "It carried a key of the sandbox's own",
        Model: model?.name && <code>{model.name}</code>,
        "Other models": model?.others && <CodeList of={model.others.map(({ name }) => name)} />,
        "Server tools": model?.server_tools?.length ? <CodeList of={model.server_tools} /> : null,
        Tokens: model && tokensOf(model),
        Spend: model?.spend !== undefined && money(model.spend),
        Headers: headers && <CodeBlock text={headers.join("\n")} />,
        Body: body && <CodeBlock text={body} />,
      }}
    />
  );
}
