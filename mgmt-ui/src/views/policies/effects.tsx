/** What a draft would have done differently to recorded traffic. */
import type { Change, Changes } from "../../api/shapes/policies";
import { Badge, type Tone } from "../../parts/badge";
import { Table, type Column } from "../../parts/table";
import { count, counted, endpoint, sentence, words } from "../../text/format";

const COLUMNS: Column<Change>[] = [
  {
    title: "Destination",
    cell: ({ destination, port, kind }) => (
      <code>{endpoint(destination, kind === "lookup" ? null : port)}</code>
    ),
  },
  {
    title: "Kind",
    cell: ({ kind, violation }) => (
      <>
        {kind} {violation && <Badge state="violation" tone="bad" />}
      </>
    ),
  },
  {
    title: "Because of",
    kind: "extra",
    cell: ({ reason, rule }) => (reason ? words(reason) : rule),
  },
  { title: "Times", kind: "number", cell: ({ events }) => count(events) },
  { title: "Sandboxes", kind: "number extra", cell: ({ sandboxes }) => count(sandboxes) },
];

function Group({ title, tone, rows }: { title: string; tone: Tone; rows: Change[] }) {
  if (rows.length === 0) return null;
  return (
    <div class="panel">
      <h3 class={`panel-head key ${tone}`}>{title}</h3>
      <Table label={title} columns={COLUMNS} rows={rows} />
    </div>
  );
}

export function Effects({ of }: { of: Changes }) {
  const isSame = [of.newly_denied, of.newly_allowed, of.emptied].every((rows) => rows.length === 0);
  return (
    <>
      <p>
        {of.judged === 0
          ? "There is no recorded traffic to try it on."
          : `Tried on ${counted(of.judged, "recorded attempt")}${isSame ? ", it changes no verdict." : ":"}`}
      </p>
      <Group title="Newly denied" tone="bad" rows={of.newly_denied} />
      <Group title="Newly allowed" tone="good" rows={of.newly_allowed} />
      <Group title="Lookups that would get an empty answer" tone="warn" rows={of.emptied} />
      {!of.complete && <p class="muted">There was too much traffic to try it on all.</p>}
      {of.unknown.length > 0 && (
        <details>
          <summary>What this cannot tell</summary>
          {of.unknown.map((text) => (
            <p key={text}>{sentence(text)}</p>
          ))}
        </details>
      )}
    </>
  );
}
