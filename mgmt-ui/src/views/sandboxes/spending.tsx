/** What a sandbox's model calls have used: against each budget, and for each model. */
import type { ModelUse, Spending as Totals } from "api-types";
import { Panel } from "../../components/layout";
import { Empty } from "../../components/placeholders";
import { Table, type Column } from "../../components/table";
import { count } from "../../text/format";
import { SpendingGauges, SpendingNotes, spendOf, totalsOf } from "../credentials/spending";

const COLUMNS: Column<ModelUse>[] = [
  {
    title: "Model",
    cell: ({ model }) => (model ? <code>{model}</code> : <span class="muted">others</span>),
  },
  { title: "Calls", kind: "number extra", cell: ({ requests }) => count(requests) },
  { title: "Tokens in", kind: "number", cell: ({ input_tokens }) => count(input_tokens) },
  { title: "Out", kind: "number", cell: ({ output_tokens }) => count(output_tokens) },
  { title: "Spend", kind: "number", cell: spendOf },
];

export function Spending({ of, models }: { of: Totals; models: ModelUse[] }) {
  const rows = [...models].sort((a, b) => b.spend - a.spend || b.requests - a.requests);
  return (
    <Panel title="Spending" aside={<span class="muted">{totalsOf(of)}</span>}>
      <div class="halves spending">
        <div class="padded">
          <SpendingGauges of={of.budgets} empty="No budget bounds its model calls." />
        </div>
        <div>
          <Table
            label="Models"
            columns={COLUMNS}
            rows={rows}
            empty={<Empty title="It has called no model" />}
          />
        </div>
      </div>
      <div class="panel-foot">
        <SpendingNotes of={of} />
        {of.budgets.some(({ scope }) => scope === "credential") &&
          " A credential's budget counts other sandboxes' calls too."}
      </div>
    </Panel>
  );
}
