/** What a draft would do differently from the saved policy. */
import type { Change, Changes, Exhausted, PredictedContainment } from "api-types";
import { Badge, type Tone } from "../../components/badge";
import { Callout } from "../../components/placeholders";
import { Table, type Column } from "../../components/table";
import { Time } from "../../components/inline-values";
import {
  bytes,
  count,
  counted,
  duration,
  endpoint,
  money,
  sentence,
  words,
} from "../../text/format";

const CHANGES: Column<Change>[] = [
  {
    title: "Destination or tool",
    cell: ({ destination, port, requests }) => (
      <>
        <code>{endpoint(destination, port)}</code>
        {requests?.map((request) => (
          <div key={request} class="muted">
            {request}
          </div>
        ))}
      </>
    ),
  },
  {
    title: "Kind",
    cell: ({ kind, violation, approved, credential }) => (
      <>
        {kind} {violation && <Badge state="violation" tone="bad" />}{" "}
        {approved && <Badge state="opened by an approval" tone="info" />}
        {credential && <div class="muted">with the credential {credential}</div>}
      </>
    ),
  },
  { title: "Because of", cell: ({ reason, rule }) => (reason ? words(reason) : rule) },
  { title: "Times", kind: "number", cell: ({ events }) => count(events) },
  { title: "Sandboxes", kind: "number extra", cell: ({ sandboxes }) => count(sandboxes) },
];

const RECLASSIFIED: Column<Change>[] = [
  ...CHANGES.slice(0, 2),
  { title: "Verdict", cell: ({ was, verdict }) => `${words(was)} → ${words(verdict)}` },
  ...CHANGES.slice(2),
];

const CREDENTIAL_CHANGED: Column<Change>[] = [
  ...CHANGES.slice(0, 1),
  {
    title: "Credential",
    cell: (row) => `${row.was_credential ?? "none"} → ${row.credential ?? "none"}`,
  },
  ...CHANGES.slice(3),
];

const CONTAINMENTS: Column<PredictedContainment>[] = [
  { title: "Sandbox", cell: ({ sandbox }) => <code>{sandbox}</code> },
  {
    title: "Because of",
    cell: ({ cause, reason, destination, port, postponed }) => (
      <>
        {words(reason ?? cause)} {destination && <code>{endpoint(destination, port)}</code>}{" "}
        {postponed && <Badge state="contained later" tone="warn" />}
      </>
    ),
  },
  { title: "At", kind: "fit extra", cell: ({ at }) => <Time at={at} /> },
];

function amount(limit: string, value: number): string {
  if (limit === "runtime") return duration(value);
  if (limit === "spend") return money(value);
  return limit.startsWith("total_") ? bytes(value) : count(value);
}

const EFFECTS_OF_LIMITS: Record<string, string> = {
  runtime: "It is contained at once",
  total_upload: "It is contained at its next upload",
  total_download: "It is contained at its next download",
  lookups: "New names under wildcards are refused",
  open_connections: "New connections are refused",
  tokens: "Its model calls are refused",
  spend: "Its model calls are refused",
  violations: "It is contained at its next violation",
  denied_lookups: "It is contained at its next denied lookup",
  tool_violations: "It is contained at its next refused tool call",
};

const EXHAUSTED: Column<Exhausted>[] = [
  { title: "Sandbox", cell: ({ sandbox }) => <code>{sandbox}</code> },
  { title: "Once saved", cell: ({ limit }) => EFFECTS_OF_LIMITS[limit] },
  {
    title: "Limit",
    cell: ({ limit, rule, credential }) => {
      const owner = credential ? `credential ${credential}` : rule;
      return <code>{owner ? `${limit} of ${owner}` : limit}</code>;
    },
  },
  {
    title: "Used",
    kind: "number",
    cell: ({ limit, used, forfeited, allowed }) => {
      const use = `${amount(limit, used)} of ${amount(limit, allowed)}`;
      return forfeited ? `${use}, and ${amount(limit, forfeited)} forfeited` : use;
    },
  },
];

interface GroupProps<T> {
  title: string;
  tone: Tone;
  columns: Column<T>[];
  rows: T[];
}

function Group<T>({ title, tone, columns, rows }: GroupProps<T>) {
  if (rows.length === 0) return null;
  return (
    <div class="panel">
      <h3 class={`panel-head key ${tone}`}>{title}</h3>
      <Table label={title} columns={columns} rows={rows} />
    </div>
  );
}

function summary({ judged, unchanged }: Changes): string {
  if (judged === 0) return "There is no recorded traffic to try it on.";
  const tried = `Tried beside the saved policy on ${counted(judged, "recorded attempt")}`;
  return unchanged ? `${tried}, it changes no verdict.` : `${tried}.`;
}

/** Whether a row only moves between allow and would_deny, and so crosses under both policies. */
function stillCrosses({ was, verdict }: Change): boolean {
  return was !== verdict && was !== "deny" && verdict !== "deny";
}

export function PolicyDiff({ of, exhausted }: { of: Changes; exhausted: Exhausted[] }) {
  const denied = of.newly_denied.filter((row) => !stillCrosses(row));
  const allowed = of.newly_allowed.filter((row) => !stillCrosses(row));
  const crossing = [...of.newly_allowed, ...of.newly_denied].filter(stillCrosses);
  const unknown = of.unknown.filter((text) => !of.gaps.includes(text));
  return (
    <>
      <Group
        title="Running, and already at a limit"
        tone="bad"
        columns={EXHAUSTED}
        rows={exhausted}
      />
      <p>{summary(of)}</p>
      {of.gaps.length > 0 && (
        <Callout tone="warn">
          <div>
            Not all could be judged, so more may change than is shown.
            {of.gaps.map((text) => (
              <div key={text}>{sentence(text)}</div>
            ))}
          </div>
        </Callout>
      )}
      <Group
        title="Would have been contained"
        tone="bad"
        columns={CONTAINMENTS}
        rows={of.newly_contained}
      />
      <Group title="Newly denied" tone="bad" columns={CHANGES} rows={denied} />
      <Group title="Newly allowed" tone="good" columns={CHANGES} rows={allowed} />
      <Group
        title="Allowed as before, with another credential"
        tone="warn"
        columns={CREDENTIAL_CHANGED}
        rows={of.credential_changed}
      />
      <Group
        title="No longer contained"
        tone="warn"
        columns={CONTAINMENTS}
        rows={of.no_longer_contained}
      />
      <Group
        title="Lookups that would get an empty answer"
        tone="warn"
        columns={CHANGES}
        rows={of.emptied}
      />
      <Group
        title="Crossing or refused as before, with another verdict"
        tone="plain"
        columns={RECLASSIFIED}
        rows={[...crossing, ...of.reclassified]}
      />
      <details>
        <summary>What this cannot tell</summary>
        {unknown.map((text) => (
          <p key={text}>{sentence(text)}</p>
        ))}
      </details>
    </>
  );
}
