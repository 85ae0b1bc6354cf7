/** What each rule in the editor inspects and admits, as the gateway has read it. */
import type { RuleSummary } from "api-types";
import { Badge } from "../../components/badge";
import { CodeList, CredentialLink } from "../../components/inline-values";
import { Panel } from "../../components/layout";
import { Table, type Column } from "../../components/table";
import { count } from "../../text/format";

function Rule({ of: { rule, protocols, inspection } }: { of: RuleSummary }) {
  const isEncrypted = protocols.includes("tls") || protocols.includes("quic");
  return (
    <>
      <code>{rule}</code>
      <div class="row tight">
        {inspection && <Badge state="inspected" tone="info" />}
        {!inspection && isEncrypted && <Badge state="not decrypted" />}
        <small>{protocols.join(", ").toUpperCase()}</small>
      </div>
    </>
  );
}

function accessOf({ inspection, methods, protocols }: RuleSummary): string {
  if (inspection?.calls_models) return "Model calls";
  if (inspection?.access === "read") return "Read";
  if (methods.length > 0) return methods.join(", ");
  if (inspection) return "Read and write";
  return protocols.join() === "http" ? "Any method" : "Anything";
}

function Only({ label, of }: { label: string; of: string[] | undefined }) {
  if (!of?.length) return null;
  return (
    <div>
      <span class="muted">{label}</span> <CodeList of={of} />
    </div>
  );
}

function Access({ of }: { of: RuleSummary }) {
  const { inspection, paths } = of;
  return (
    <>
      {accessOf(of)}
      <Only label="below" of={paths} />
      <Only label="in" of={inspection?.repos} />
      <Only label="to" of={inspection?.models} />
      {inspection?.calls_models && inspection.models.length === 0 && (
        <div class="muted">to any model</div>
      )}
      <Only label="with server tools" of={inspection?.server_tools} />
    </>
  );
}

function Keys({ of: { inspection } }: { of: RuleSummary }) {
  if (inspection?.credential) return <CredentialLink name={inspection.credential} />;
  return (
    <span class="muted">{inspection?.sandbox_keys === false ? "None" : "The sandbox's own"}</span>
  );
}

const COLUMNS: Column<RuleSummary>[] = [
  { title: "Line", kind: "line extra", cell: ({ line }) => line },
  { title: "Rule", cell: (rule) => <Rule of={rule} /> },
  { title: "Access", kind: "access", cell: (rule) => <Access of={rule} /> },
  { title: "Credential", cell: (rule) => <Keys of={rule} /> },
];

/** `total` is how many the policy has, of which the gateway describes only the first. */
export function Rules({ of, total }: { of: RuleSummary[]; total: number }) {
  if (of.length === 0) return null;
  return (
    <Panel title="What it allows">
      <Table label="Rules" columns={COLUMNS} rows={of} />
      <div class="panel-foot">
        {total > of.length && `The first ${count(of.length)} of ${count(total)} rules. `}
        Where any rule inspects a name and port, rules that do not decrypt allow no request there.
      </div>
    </Panel>
  );
}
