/** An event in a line: what it is about, and what happened. */
import type { Event } from "api-types";
import { toneOf, type Tone } from "../../components/badge";
import { bytes, count, duration, endpoint, oneLine, words } from "../../text/format";
import { outcomeOf, targetOf } from "./request";

export interface Description {
  kind: string;
  tone: Tone;
  subject: string;
  text: string;
}

const TONES_OF_ACTIONS: Record<string, Tone> = { contained: "info", "proxy.down": "bad" };

const listed = (...parts: (string | false | undefined)[]) => parts.filter(Boolean).join(" · ");

function subjectOf(event: Event): string {
  const { name } = event.sallyport;
  if (event.tool_call?.tool) return event.tool_call.tool;
  if (name && event.dest_port === 53) return name;
  return endpoint(name ?? event.dest_ip, event.dest_port);
}

function requestText(event: Event, request: string): string {
  const { reason, model, credential } = event.sallyport;
  const attached = credential && `credential ${credential}`;
  return listed(request, outcomeOf(event), reason && words(reason), model?.name, attached);
}

function textOf(event: Event): string {
  const { alert, dns, http, flow, audit, incident, approval, tool_call, sallyport } = event;
  const request = http?.http_method && `${http.http_method} ${targetOf(event)}`;
  const action = words(sallyport.action ?? "");
  const times = sallyport.count ?? 1;

  if (tool_call) return listed("tool call", tool_call.detail);
  if (alert) return listed(alert.signature, request, times > 1 && `${count(times)} times`);
  if (dns?.type === "query") return `${dns.rrtype ?? ""} query`;
  if (dns) {
    const answers = dns.answers?.flatMap(({ rdata }) => rdata ?? []).join(", ");
    return listed(`${dns.rrtype ?? ""} answer`, answers || dns.rcode);
  }
  if (flow) {
    const { bytes_toserver: up, bytes_toclient: down } = flow;
    const ending = flow.reason && flow.state === "closed" ? "closed" : flow.reason;
    const volume = `${bytes(up)} up, ${bytes(down)} down, with headers`;
    return listed(volume, duration(flow.age), ending ?? "still open");
  }
  if (audit)
    return listed(
      audit.action,
      audit.subject,
      audit.token && `by ${audit.token}`,
      oneLine(audit.note ?? ""),
    );
  if (incident) return listed(action, oneLine(incident.summary));
  if (approval && action === "expired") return approval.decided_by ? "ended" : "lapsed unanswered";
  if (request) return requestText(event, request);
  return listed(action, sallyport.cause, event.tls?.version, sallyport.inspected && "inspected");
}

export function describe(event: Event): Description {
  const { verdict, severity = "", reason, action = "" } = event.sallyport;
  const line = { subject: subjectOf(event), text: textOf(event) };
  const isDenial = event.alert !== undefined || event.tool_call !== undefined;
  if (reason && verdict === "would_deny")
    return { kind: isDenial ? "would deny" : event.event_type, tone: "warn", ...line };
  if (reason && verdict === "deny")
    return { kind: isDenial ? "denied" : event.event_type, tone: toneOf(severity), ...line };
  return { kind: event.event_type, tone: TONES_OF_ACTIONS[action] ?? "plain", ...line };
}
