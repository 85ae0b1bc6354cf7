/** All of one event and, for a denial, why it was denied and what would allow it. */
import type { Event, Remedy } from "api-types";
import { Badge } from "../../components/badge";
import { PropertyList, CodeBlock } from "../../components/layout";
import { Loaded } from "../../components/placeholders";
import { LabelList, PolicyLink, SandboxLink } from "../../components/inline-values";
import { useResource } from "../../state/resource";
import { link } from "../../state/route";
import { endpoint, json } from "../../text/format";
import { AuthorityButton } from "../credentials/authority";
import { Capture } from "../sandboxes/capture";
import { RequestProperties } from "./request";

function Advice({ event }: { event: Event }) {
  const { detail } = event.sallyport;
  const remedy = useResource<Remedy>("remedy", { body: { event } });
  return (
    <Loaded from={remedy}>
      {({ why, advice, fix, rule }) => (
        <>
          <h2>Why</h2>
          <p>{why}</p>
          {detail && !`${why} ${advice}`.includes(detail) && <p>{detail}</p>}
          <h2>What would allow it</h2>
          <p>{advice}</p>
          {rule && <CodeBlock text={fix === "change" ? rule : `- ${rule}`} />}
        </>
      )}
    </Loaded>
  );
}

function EventProperties({ event }: { event: Event }) {
  const { sandbox, generation, policy, rule, reason, severity, name, labels } = event.sallyport;
  const { inspected } = event.sallyport;
  const code = (text?: string) => text && <code>{text}</code>;
  const linked = (section: string, id?: string) => id && <a href={link(section, id)}>{id}</a>;
  return (
    <PropertyList
      of={{
        Sandbox: sandbox && <SandboxLink id={sandbox} generation={generation} />,
        Policy: policy && <PolicyLink name={policy} />,
        Incident: linked("incidents", event.incident?.id),
        Approval: linked("approvals", event.approval?.id),
        Reason: reason && (
          <>
            <code>{reason}</code> {severity && <Badge state={severity} />}
          </>
        ),
        Rule: code(rule),
        Name: code(name),
        From: code(endpoint(event.src_ip, event.src_port)),
        To: code(endpoint(event.dest_ip, event.dest_port)),
        Protocol: [event.proto, event.ndpi?.proto, event.http?.protocol, inspected && "inspected"]
          .filter(Boolean)
          .join(", "),
        Labels: labels && <LabelList of={labels} />,
      }}
    />
  );
}

export function EventDetail({ event }: { event: Event }) {
  const { reason, sandbox, generation } = event.sallyport;
  const flow = event.flow_id;
  return (
    <div class="event-detail">
      {reason && (
        <div class="stack tight">
          <Advice event={event} />
        </div>
      )}
      {event.http?.http_method && <RequestProperties event={event} />}
      <EventProperties event={event} />
      <div class="whole row">
        <details>
          <summary>The event as JSON</summary>
          <CodeBlock text={json(event)} />
        </details>
        {reason === "ca_untrusted" && <AuthorityButton />}
        {flow !== undefined && sandbox && (
          <Capture of={{ sandbox, generation, flow }} name={`${sandbox}-flow-${flow}`} />
        )}
      </div>
    </div>
  );
}
