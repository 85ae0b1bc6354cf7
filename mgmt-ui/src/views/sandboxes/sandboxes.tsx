/** The list of sandboxes. The gateway searches and pages it, so its length costs the page nothing. */
import { withQuery } from "../../api/client";
import type { PolicyList } from "../../api/shapes/policies";
import { STATUSES, type Sandbox, type SandboxPage } from "../../api/shapes/sandboxes";
import { StandingBadges } from "../../parts/badge";
import { ChoiceFilter, Filters, TextFilter } from "../../parts/filters";
import { Page } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { Pager, Table, type Column } from "../../parts/table";
import { LabelList, PolicyLink, SandboxLink } from "../../parts/values";
import { useResource } from "../../state/resource";
import { useRoute } from "../../state/route";
import { bytes, count, counted } from "../../text/format";

const PAGE = 50;

function Addresses({ of: [first, ...others] }: { of: string[] }) {
  return (
    <span title={others.join(", ")}>
      <code>{first}</code> {others.length > 0 && <span class="muted">+{others.length}</span>}
    </span>
  );
}

const COLUMNS: Column<Sandbox>[] = [
  { title: "Sandbox", kind: "name", cell: ({ id }) => <SandboxLink id={id} /> },
  { title: "Status", cell: (sandbox) => <StandingBadges of={sandbox} /> },
  { title: "Policy", cell: ({ policy }) => <PolicyLink name={policy} /> },
  { title: "Address", kind: "fit extra", cell: ({ addresses }) => <Addresses of={addresses} /> },
  { title: "Labels", kind: "extra", cell: ({ labels }) => <LabelList of={labels} most={3} /> },
  { title: "Open", kind: "number extra", cell: ({ usage }) => count(usage.open_connections) },
  { title: "Upload", kind: "number extra", cell: ({ usage }) => bytes(usage.upload) },
  { title: "Download", kind: "number extra", cell: ({ usage }) => bytes(usage.download) },
];

export function Sandboxes() {
  const { search, status, contained, policy, cursor } = useRoute().query;
  const filter = { search, status, contained, policy };
  const target = withQuery("sandboxes", { ...filter, limit: PAGE, cursor });
  const page = useResource<SandboxPage>(target, { every: 3000 });
  const policies = useResource<PolicyList>("policies").data?.policies ?? [];

  const empty = Object.values(filter).some(Boolean) ? (
    <Empty title="No sandbox fits">Try fewer words, or clear the filters.</Empty>
  ) : (
    <Empty title="No sandboxes">
      A runner registers one with <code>{"PUT /v1/sandboxes/{id}"}</code>.
    </Empty>
  );
  return (
    <Page title="Sandboxes">
      <Filters>
        <TextFilter name="search" label="Search" hint="An id, label, address or range" />
        <ChoiceFilter name="status" label="Status" among={STATUSES} />
        <ChoiceFilter
          name="contained"
          label="Contained"
          among={["true", "false"]}
          spell={(choice) => (choice === "true" ? "Yes" : "No")}
        />
        <ChoiceFilter
          name="policy"
          label="Policy"
          among={policies.map(({ name }) => name)}
          spell={String}
        />
      </Filters>
      <div class="panel" aria-busy={page.isStale}>
        <Loaded from={page}>
          {({ sandboxes, total, next_cursor }) => (
            <>
              <Table
                label="Sandboxes"
                columns={COLUMNS}
                rows={sandboxes}
                keyOf={({ id }) => id}
                empty={empty}
              />
              <Pager next={next_cursor}>
                {total > 0 &&
                  `${count(sandboxes.length)} of ${counted(total, "sandbox", "sandboxes")}`}
              </Pager>
            </>
          )}
        </Loaded>
      </div>
    </Page>
  );
}
