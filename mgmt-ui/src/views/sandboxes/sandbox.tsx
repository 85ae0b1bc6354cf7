/** One sandbox, registered or removed. */
import type { Report, Sandbox } from "api-types";
import { path } from "../../api/client";
import { Badge, SandboxBadges } from "../../components/badge";
import { PropertyList, Page, Panel } from "../../components/layout";
import { Callout, Loaded } from "../../components/placeholders";
import { LabelList, PolicyLink, Time } from "../../components/inline-values";
import { useResource, type Resource } from "../../state/resource";
import { link, useRoute } from "../../state/route";
import { count } from "../../text/format";
import { Budgets } from "./budgets";
import { Capture } from "./capture";
import { Contain, Release } from "./containment";
import { Flows } from "./flows";
import { DestinationDiagram } from "./destination-diagram";
import { SandboxBanners } from "./banners";
import { Requests } from "./requests";
import { Spending } from "./spending";
import { Timeline } from "./timeline";

function Details({ of, registered }: { of: Sandbox | Report; registered?: Sandbox }) {
  return (
    <Panel title="Details">
      <div class="padded">
        <PropertyList
          of={{
            Policy: <PolicyLink name={of.policy} />,
            Addresses: of.addresses?.map((each) => <code key={each}>{each} </code>),
            VLAN: registered?.vlan,
            MAC: registered?.mac,
            "Own rules": registered?.allow !== undefined && (
              <code>{JSON.stringify(registered.allow)}</code>
            ),
            Labels: <LabelList of={of.labels} />,
            Violations: registered && count(registered.usage.violations),
            "Denied lookups": registered && count(registered.usage.denied_lookups),
            "Tool violations": registered && count(registered.usage.tool_violations ?? 0),
            Registered: <Time at={of.registered_at} />,
            "Defined by":
              registered && (registered.source === "api" ? "the API" : `the ${registered.source}`),
            Generation: of.generation,
          }}
        />
      </div>
    </Panel>
  );
}

/** Of an earlier generation of an id, the gateway keeps only events and packets. */
function OldGeneration({ id, generation }: { id: string; generation: string }) {
  const packets = <Capture of={{ sandbox: id, generation }} name={`${id}-${generation}`} />;
  return (
    <Page title={id} within="sandboxes" badges={<Badge state="removed" />} actions={packets}>
      <Callout tone="plain">
        <span>Generation {generation} is gone. These are its events and packets.</span>
        <a href={link("sandboxes", id)}>The latest sandbox with this id</a>
      </Callout>
      <Requests id={id} generation={generation} />
      <Timeline key={generation} id={id} generation={generation} />
    </Page>
  );
}

export function SandboxView({ id }: { id: string }) {
  const sandbox = useResource<Sandbox>(path`sandboxes/${id}`, { interval: 2000 });
  const latest = useResource<Report>(path`sandboxes/${id}/report`, { interval: 3000 });
  const { generation } = useRoute().query;
  const registered = sandbox.data;
  const isOfAnother = registered && latest.data && registered.generation !== latest.data.generation;
  const report: Resource<Report> = isOfAnother ? {} : latest;
  const current = registered ?? report.data;
  const removedAt = registered ? null : report.data?.removed_at;

  const isGone = current
    ? String(current.generation) !== generation
    : report.failure?.status === 404;
  if (generation && isGone) return <OldGeneration id={id} generation={generation} />;

  const badges =
    current && (removedAt ? <Badge state="removed" /> : <SandboxBadges of={current} />);
  const actions = current && (
    <>
      <Capture of={{ sandbox: id, generation: current.generation }} name={id} />
      {registered &&
        (registered.contained ? (
          <Release sandbox={registered} />
        ) : (
          <Contain sandbox={registered} />
        ))}
    </>
  );
  return (
    <Page title={id} within="sandboxes" badges={badges} actions={actions}>
      <Loaded from={{ data: current, failure: registered ? sandbox.failure : report.failure }}>
        {(loaded) => (
          <>
            <SandboxBanners of={loaded} removedAt={removedAt} />
            <div class="main-and-side">
              <Panel title="Where it went">
                <Loaded from={report}>{(data) => <DestinationDiagram report={data} />}</Loaded>
              </Panel>
              <div class="stack">
                <Panel title="Budgets" aside={<span class="muted">Payload, without headers</span>}>
                  <Loaded from={report}>{({ budgets }) => <Budgets of={budgets} />}</Loaded>
                </Panel>
                <Details of={loaded} registered={registered} />
              </div>
            </div>
            {report.data?.spending && (
              <Spending of={report.data.spending} models={report.data.models ?? []} />
            )}
            <Requests id={id} generation={loaded.generation} report={report.data} />
            {registered && <Flows sandbox={id} />}
            <Timeline key={loaded.generation} id={id} generation={loaded.generation} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
