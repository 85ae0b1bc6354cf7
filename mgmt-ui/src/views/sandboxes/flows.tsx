/** A sandbox's open flows, busiest first. */
import type { Flow, FlowPage } from "api-types";
import { useMemo, useRef } from "preact/hooks";
import { withQuery } from "../../api/client";
import { Panel } from "../../components/layout";
import { Empty, Loaded } from "../../components/placeholders";
import { Table, type Column } from "../../components/table";
import { useResource } from "../../state/resource";
import { bitRate, bytes, count, duration, endpoint, parseTimestamp } from "../../text/format";

const FETCHED = 500;
const SHOWN = 15;

type RatedFlow = Flow & { up: number; down: number };

/** A lookup's name is what it asks about, and not where it goes. */
function Destination({ of: { sallyport, app_proto, dest_ip, dest_port } }: { of: Flow }) {
  const { name } = sallyport;
  const isLookup = app_proto === "dns";
  return (
    <>
      <code>{endpoint(isLookup ? dest_ip : (name ?? dest_ip), dest_port)}</code>
      {sallyport.inspected && <span class="muted"> inspected</span>}
      {isLookup && name && <span class="muted"> looks up {name}</span>}
    </>
  );
}

const COLUMNS: Column<RatedFlow>[] = [
  { title: "Destination", cell: (flow) => <Destination of={flow} /> },
  { title: "Protocol", kind: "fit extra", cell: (flow) => flow.ndpi?.proto ?? flow.proto },
  { title: "Age", kind: "number extra", cell: ({ flow }) => duration(flow.age) },
  { title: "Up", kind: "number", cell: ({ up }) => bitRate(up) },
  { title: "Down", kind: "number", cell: ({ down }) => bitRate(down) },
  {
    title: "Total",
    kind: "number extra",
    cell: ({ flow }) => bytes(flow.bytes_toserver + flow.bytes_toclient),
  },
];

/** The gateway's rates span up to a minute. Those since the last poll are fresher. */
function withRates(now: Flow, before: Flow | undefined): RatedFlow {
  const seconds = before
    ? (parseTimestamp(now.timestamp) - parseTimestamp(before.timestamp)) / 1000
    : 0;
  if (!before || seconds <= 0)
    return { ...now, up: now.flow.bps_toserver ?? 0, down: now.flow.bps_toclient ?? 0 };
  const up = (8 * (now.flow.bytes_toserver - before.flow.bytes_toserver)) / seconds;
  const down = (8 * (now.flow.bytes_toclient - before.flow.bytes_toclient)) / seconds;
  return { ...now, up, down };
}

function FlowTable({ page: { flows, next_cursor } }: { page: FlowPage }) {
  const earlier = useRef(new Map<number | undefined, Flow>());
  const rows = useMemo(() => {
    const all = flows.map((flow) => withRates(flow, earlier.current.get(flow.flow_id)));
    earlier.current = new Map(flows.map((flow) => [flow.flow_id, flow]));
    return all.sort((a, b) => b.up + b.down - a.up - a.down).slice(0, SHOWN);
  }, [flows]);
  return (
    <>
      <Table
        label="Live flows"
        columns={COLUMNS}
        rows={rows}
        keyOf={(flow) => flow.flow_id}
        empty={<Empty title="No flow is open" />}
      />
      {flows.length > SHOWN && (
        <div class="panel-foot">
          The {SHOWN} busiest of {next_cursor && "the first"} {count(flows.length)} flows
        </div>
      )}
    </>
  );
}

export function Flows({ sandbox }: { sandbox: string }) {
  const page = useResource<FlowPage>(withQuery("flows", { sandbox, limit: FETCHED }), {
    interval: 2000,
  });
  return (
    <Panel title="Live flows" aside={<span class="muted">Whole frames, with headers</span>}>
      <Loaded from={page}>{(data) => <FlowTable page={data} />}</Loaded>
    </Panel>
  );
}
