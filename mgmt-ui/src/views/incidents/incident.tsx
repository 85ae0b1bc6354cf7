/** One incident: what happened, what was done about it, and its evidence. */
import type { Incident } from "api-types";
import { path } from "../../api/client";
import { Badge, type Tone } from "../../components/badge";
import { PropertyList, CodeBlock, Page, Panel } from "../../components/layout";
import { Callout, Loaded } from "../../components/placeholders";
import { LabelList, Lines, PolicyLink, SandboxLink, Time } from "../../components/inline-values";
import { useResource } from "../../state/resource";
import { link } from "../../state/route";
import { capitalize, endpoint, json, words } from "../../text/format";
import { Capture } from "../sandboxes/capture";
import { denialFilter } from "../sandboxes/destination-rows";
import { Bundle, Close } from "./actions";
import { Hooks } from "./hooks";

const TONES: Record<string, Tone> = {
  violation: "bad",
  detection: "bad",
  containment: "info",
  release: "good",
  review: "good",
};

function Steps({ of }: { of: Incident["timeline"] }) {
  return (
    <ol class="steps">
      {of.map(({ at, kind, text, by }, index) => (
        <li key={index} class={TONES[kind] ?? "plain"}>
          <Time at={at} />
          <div>
            <strong>{capitalize(kind)}</strong> {by && <span class="muted">by {by}</span>}
            <p>
              <Lines of={text} />
            </p>
          </div>
        </li>
      ))}
    </ol>
  );
}

function Violations({ of: { violations, sandbox, generation } }: { of: Incident }) {
  return (
    <ul class="tasks">
      {violations.map(({ reason, name, address, port, request }, index) => (
        <li key={index}>
          <div>
            <code>{name ?? endpoint(address, port)}</code>
            {request && (
              <div>
                <code class="muted">
                  <bdi dir="ltr">{request}</bdi>
                </code>
              </div>
            )}
            <small>{words(reason)}</small>
          </div>
          <a
            href={link("events", "", {
              sandbox,
              generation,
              ...denialFilter({ reason, name, address, port }),
            })}
          >
            Why?
          </a>
        </li>
      ))}
    </ul>
  );
}

function Details({ of }: { of: Incident }) {
  const related = of.related.map(({ gateway = of.gateway, sandbox, generation }, index) => (
    <div key={index}>
      {gateway === of.gateway ? (
        <SandboxLink id={sandbox} generation={generation} />
      ) : (
        `${sandbox} on ${gateway}`
      )}
    </div>
  ));
  return (
    <PropertyList
      of={{
        Sandbox: <SandboxLink id={of.sandbox} generation={of.generation} />,
        Generation: of.generation,
        Policy: of.policy && <PolicyLink name={of.policy} />,
        Cause: capitalize(of.cause),
        Detector: of.detector,
        Contained: of.contained ? "Yes, when this opened" : "Not by this incident",
        Opened: <Time at={of.opened_at} />,
        Addresses: of.addresses.length > 0 && <code>{of.addresses.join(" ")}</code>,
        Labels: <LabelList of={of.labels} />,
        Note: of.note && <Lines of={of.note} />,
        Related: related.length > 0 && related,
      }}
    />
  );
}

function IncidentBody({ of }: { of: Incident }) {
  return (
    <>
      <p class="lead">
        <Lines of={of.summary} />
      </p>
      {of.review && (
        <Callout tone="good">
          <div class="stack tight">
            <strong>
              Reviewed by {of.review.by} at <Time at={of.review.at} />
            </strong>
            <pre class="prose">{of.review.note.replaceAll("\r\n", "\n")}</pre>
          </div>
        </Callout>
      )}
      <div class="main-and-side">
        <div class="stack">
          <Panel title="Timeline">
            <Steps of={of.timeline} />
          </Panel>
          <Panel title="Hooks">
            <Hooks of={of} />
          </Panel>
          {Object.keys(of.evidence).length > 0 && (
            <Panel title="Evidence">
              <div class="padded">
                <CodeBlock text={json(of.evidence)} />
              </div>
            </Panel>
          )}
        </div>
        <div class="stack">
          <Panel title="Details">
            <div class="padded">
              <Details of={of} />
            </div>
          </Panel>
          {of.violations.length > 0 && (
            <Panel title="Violations">
              <Violations of={of} />
            </Panel>
          )}
        </div>
      </div>
    </>
  );
}

export function IncidentView({ id }: { id: string }) {
  const incident = useResource<Incident>(path`incidents/${id}`, { interval: 2000 });
  const { data } = incident;
  const actions = data && (
    <>
      <Capture of={{ incident: id }} name={`incident-${id}`} />
      <Bundle id={id} />
      {data.status === "open" && <Close incident={data} />}
    </>
  );
  return (
    <Page
      title={id}
      within="incidents"
      badges={data && <Badge state={data.status} />}
      actions={actions}
    >
      <Loaded from={incident}>{(loaded) => <IncidentBody of={loaded} />}</Loaded>
    </Page>
  );
}
