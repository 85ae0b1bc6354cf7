/** The credentials that the gateway holds. The API has their names, and never their secrets. */
import type { Credential, CredentialList } from "api-types";
import { Gauge } from "../../components/gauge";
import { CodeList, CredentialLink } from "../../components/inline-values";
import { Page, Panel, PropertyList } from "../../components/layout";
import { Empty, Loaded } from "../../components/placeholders";
import { Table, type Column } from "../../components/table";
import { useResource } from "../../state/resource";
import { capitalize, count, counted, money } from "../../text/format";
import { AuthorityButton } from "./authority";
import { SpendingGauges, SpendingNotes, spendOf, totalsOf } from "./spending";

const useCredentials = () => useResource<CredentialList>("credentials", { interval: 3000 });

function limitsOf({ limits: { spend, tokens, per } }: Credential): string {
  const limits = [
    spend !== undefined && `spend ${money(spend)}`,
    tokens !== undefined && counted(tokens, "token"),
  ].filter(Boolean);
  if (limits.length === 0) return "None";
  const whose = per ? `for each value of the label ${per}` : "for all sandboxes together";
  return capitalize(`${limits.join(" and ")}, ${whose}`);
}

/** Under `per` there may be a thousand, which the credential's own page lists. */
function Budgets({ of }: { of: Credential }) {
  if (of.limits.per || of.spending.budgets.length === 0) return <>{limitsOf(of)}</>;
  return (
    <div class="stack tight">
      {of.spending.budgets.map(({ unit, used, reserved, limit }) => (
        <Gauge
          key={unit}
          label={capitalize(unit)}
          {...{ used, reserved, limit }}
          format={unit === "spend" ? money : count}
        />
      ))}
    </div>
  );
}

const COLUMNS: Column<Credential>[] = [
  { title: "Credential", kind: "name", cell: ({ name }) => <CredentialLink name={name} /> },
  { title: "Sent only to", cell: ({ hosts }) => <CodeList of={hosts} /> },
  { title: "Model calls", kind: "number extra", cell: ({ spending }) => count(spending.requests) },
  { title: "Spend", kind: "number", cell: ({ spending }) => spendOf(spending) },
  { title: "Budgets", kind: "extra", cell: (credential) => <Budgets of={credential} /> },
];

export function Credentials() {
  const list = useCredentials();
  const empty = (
    <Empty title="No credentials">
      With one under <code>credentials</code> in the gateway's file, sandboxes can use a secret that
      they never hold.
    </Empty>
  );
  return (
    <Page title="Credentials" actions={<AuthorityButton />}>
      <div class="panel">
        <Loaded from={list}>
          {({ credentials }) => (
            <>
              <Table
                label="Credentials"
                columns={COLUMNS}
                rows={credentials}
                keyOf={({ name }) => name}
                empty={empty}
              />
              {credentials.length > 0 && (
                <div class="panel-foot">
                  The gateway's file defines these. No secret can be read or set here.
                </div>
              )}
            </>
          )}
        </Loaded>
      </div>
    </Page>
  );
}

function CredentialBody({ of }: { of: Credential | undefined }) {
  if (!of)
    return (
      <div class="panel">
        <Empty title="Not found">The gateway's file has no credential of this name.</Empty>
      </div>
    );
  const { hosts, spending, limits } = of;
  const empty = limits.per ? "No value of its label has a budget yet." : "It has no budget.";
  return (
    <div class="main-and-side">
      <Panel title="Spending" aside={<span class="muted">{totalsOf(spending)}</span>}>
        <div class="padded">
          <SpendingGauges of={spending.budgets} empty={empty} />
        </div>
        <div class="panel-foot">
          <SpendingNotes of={spending} />
        </div>
      </Panel>
      <Panel title="Details">
        <div class="padded">
          <PropertyList of={{ "Sent only to": <CodeList of={hosts} />, Budgets: limitsOf(of) }} />
        </div>
      </Panel>
    </div>
  );
}

export function CredentialView({ id }: { id: string }) {
  const list = useCredentials();
  return (
    <Page title={id} within="credentials">
      <Loaded from={list}>
        {({ credentials }) => <CredentialBody of={credentials.find(({ name }) => name === id)} />}
      </Loaded>
    </Page>
  );
}
