/** Spending and its budgets, as sandboxes and credentials both have them. */
import type { Spending, SpendingBudget } from "api-types";
import { Gauge } from "../../components/gauge";
import { capitalize, count, counted, money } from "../../text/format";

/** The API has 0 for what has no price, which must not read as free. */
export const spendOf = ({ spend }: { spend: number }) => (spend > 0 ? money(spend) : "–");

export function totalsOf({ requests, input_tokens, output_tokens, spend }: Spending): string {
  const used = `${counted(requests, "call")} · ${counted(input_tokens + output_tokens, "token")}`;
  return spend > 0 ? `${used} · ${money(spend)} spent` : used;
}

function labelOf({ unit, scope, name, label }: SpendingBudget): string {
  const owner = `${capitalize(unit)} of ${scope === "rule" ? "" : `${scope} `}${name}`;
  if (label === undefined) return owner;
  return label.includes("=") ? `${owner}, ${label}` : `${owner}, without the label ${label}`;
}

export function SpendingGauges({ of, empty }: { of: SpendingBudget[]; empty: string }) {
  if (of.length === 0) return <p class="muted">{empty}</p>;
  return (
    <div class="gauges wide">
      {of.map((budget, index) => (
        <Gauge
          key={index}
          label={labelOf(budget)}
          used={budget.used}
          reserved={budget.reserved}
          limit={budget.limit}
          format={budget.unit === "spend" ? money : count}
        />
      ))}
    </div>
  );
}

export function SpendingNotes({ of: { estimated } }: { of: Spending }) {
  return (
    <>
      Spend is in the currency of the gateway's prices, and leaves out models without one.
      {estimated > 0 &&
        ` The gateway's upper estimate stands for ${counted(estimated, "call")} with no reported usage.`}
    </>
  );
}
