/** A sandbox's latest requests. They are polled, since the page's stream is the timeline's. */
import type { Event, EventPage, Report } from "api-types";
import { useEffect, useState } from "preact/hooks";
import { withQuery, type Query } from "../../api/client";
import { eventId } from "../../api/event-history";
import { Badge } from "../../components/badge";
import { Tabs } from "../../components/filters";
import { Icon } from "../../components/icon";
import { CredentialLink, Time } from "../../components/inline-values";
import { Panel } from "../../components/layout";
import { Empty, Loaded } from "../../components/placeholders";
import { Table, type Column } from "../../components/table";
import { useResource } from "../../state/resource";
import { link, useRoute } from "../../state/route";
import { useIsMonitored } from "../../state/sandbox";
import { bytes, words } from "../../text/format";
import { EventDetail } from "../events/detail";
import { bodySizeOf, outcomeOf, targetOf } from "../events/request";
import { RequestTotals } from "./request-totals";

const SIZE = 15;

const size = (amount: number | undefined) => amount !== undefined && bytes(amount);

function Target({ of }: { of: Event }) {
  const { http, sallyport } = of;
  return (
    <code title={targetOf(of)}>
      <bdi dir="ltr">
        <strong>{http?.http_method}</strong> {http?.hostname ?? sallyport.name}
        <span class="muted">{targetOf(of)}</span>
      </bdi>
    </code>
  );
}

function Verdict({ of: { verdict = "allow", reason, severity } }: { of: Event["sallyport"] }) {
  return (
    <>
      <Badge state={verdict} tone={severity === "low" ? "plain" : undefined} />
      {reason && <small>{words(reason)}</small>}
    </>
  );
}

const OUTCOME: Column<Event>[] = [
  { title: "Status", kind: "fit extra", cell: outcomeOf },
  { title: "Up", kind: "number extra", cell: (event) => size(bodySizeOf(event)) },
  { title: "Down", kind: "number extra", cell: ({ http }) => size(http?.length) },
  {
    title: "Credential",
    kind: "short extra",
    cell: ({ sallyport: { credential } }) => credential && <CredentialLink name={credential} />,
  },
  {
    title: "Model",
    kind: "short extra",
    cell: ({ sallyport: { model } }) => <span title={model?.name}>{model?.name}</span>,
  },
  { title: "Verdict", kind: "fit", cell: ({ sallyport }) => <Verdict of={sallyport} /> },
];

/** The list stands still while one of its requests is expanded. */
function RequestTable({ latest }: { latest: Event[] }) {
  const [opened, setOpened] = useState<{ id: string; among: Event[] }>();
  const route = useRoute();
  useEffect(() => setOpened(undefined), [route]);
  const rows = opened?.among ?? latest;
  const isOpen = (event: Event) => eventId(event) === opened?.id;

  const target = (event: Event) => (
    <button
      aria-expanded={isOpen(event)}
      onClick={() => setOpened(isOpen(event) ? undefined : { id: eventId(event), among: rows })}
    >
      <Icon name="unfold" />
      <Time at={event.timestamp} />
      <Target of={event} />
    </button>
  );
  return (
    <>
      <Table
        label="Requests"
        columns={[{ title: "Request", kind: "request", cell: target }, ...OUTCOME]}
        rows={rows}
        detail={(event) => isOpen(event) && <EventDetail event={event} />}
      />
      <div class="panel-foot">
        {opened
          ? "The list is paused while a request is expanded."
          : "An inspected request is listed once it has ended. Sizes are of bodies. Refused plain HTTP is in the timeline."}
      </div>
    </>
  );
}

function LatestRequests({ filter }: { filter: Query }) {
  const target = withQuery("events", { ...filter, order: "desc", limit: SIZE });
  const page = useResource<EventPage>(target, { interval: 2000 });
  return (
    <div aria-busy={page.isStale}>
      <Loaded from={page}>
        {({ events, next_cursor }) =>
          events.length > 0 ? (
            <RequestTable latest={events} />
          ) : (
            <Empty title={next_cursor ? "No recent request fits" : "No request fits"}>
              The gateway sees requests only under inspected rules, and on plain HTTP.
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}

interface RequestsProps {
  id: string;
  generation: number | string;
  /** An earlier generation of an id has none. */
  report?: Report;
}

export function Requests({ id, generation, report }: RequestsProps) {
  const tab = useRoute().query.requests;
  const filter = { sandbox: id, generation, type: "http", verdict: tab === "totals" ? null : tab };
  const choices = {
    "": "Latest",
    deny: "Refused",
    ...(useIsMonitored(report?.policy) && { would_deny: "Monitored" }),
    ...(report && { totals: "Totals" }),
  };
  const aside = (
    <>
      <a href={link("events", "", filter)}>Search its requests</a>
      <Tabs name="requests" label="Requests shown" choices={choices} />
    </>
  );
  return (
    <Panel title="Requests" aside={aside}>
      {tab === "totals" && report ? (
        <RequestTotals of={report.requests} />
      ) : (
        <LatestRequests filter={filter} />
      )}
    </Panel>
  );
}
