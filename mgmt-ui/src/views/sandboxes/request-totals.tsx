/** All of a sandbox's requests, added up by its report. Writes and refusals come first. */
import type { RequestTotals as Row } from "api-types";
import { Badge } from "../../components/badge";
import { CredentialLink } from "../../components/inline-values";
import { Empty } from "../../components/placeholders";
import { Table, type Column } from "../../components/table";
import { bytes, count } from "../../text/format";

const SHOWN = 100;

const COLUMNS: Column<Row>[] = [
  {
    title: "Request",
    cell: ({ method, name, path, writes }) => (
      <>
        <code>
          <bdi dir="ltr">
            <strong>{method}</strong> {name}
            <span class="muted">{path}</span>
          </bdi>
        </code>{" "}
        {writes && <Badge state="writes" tone="info" />}
      </>
    ),
  },
  { title: "Times", kind: "number", cell: (row) => count(row.count) },
  { title: "Up", kind: "number extra", cell: ({ request_bytes }) => bytes(request_bytes) },
  { title: "Down", kind: "number extra", cell: ({ response_bytes }) => bytes(response_bytes) },
  {
    title: "Credential",
    kind: "short extra",
    cell: ({ credential }) => credential && <CredentialLink name={credential} />,
  },
  { title: "Verdict", kind: "fit", cell: ({ verdict }) => <Badge state={verdict} /> },
];

export function RequestTotals({ of }: { of: Row[] }) {
  if (of.length === 0) return <Empty title="No request is recorded" />;
  const rank = ({ verdict, writes }: Row) => Number(verdict !== "allow") + 2 * Number(writes);
  const rows = [...of].sort((a, b) => rank(b) - rank(a) || b.count - a.count).slice(0, SHOWN);
  return (
    <>
      <Table label="Request totals" columns={COLUMNS} rows={rows} />
      <div class="panel-foot">
        {of.length > SHOWN && `${count(of.length - SHOWN)} more rows are in its report. `}
        Allowed reads are added up by host.
      </div>
    </>
  );
}
