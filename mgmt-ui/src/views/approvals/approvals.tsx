import { path, withQuery } from "../../api/client";
import type { Approval, ApprovalPage } from "../../api/shapes/approvals";
import { Badge } from "../../parts/badge";
import { Filters, Tabs, TextFilter } from "../../parts/filters";
import { Facts, Page } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { Pager } from "../../parts/table";
import { Ago, LabelList, PolicyLink, SandboxLink } from "../../parts/values";
import { useResource } from "../../state/resource";
import { link, useRoute } from "../../state/route";
import { Approve, Refuse } from "./decision";
import { gistOf, Request } from "./request";

const TABS = { "": "Waiting", approved: "In force", refused: "Refused", all: "All" };

function Circumstances({ of }: { of: Approval }) {
  const act = (by: string | null, at: string | null) =>
    by &&
    at && (
      <>
        by {by}, <Ago at={at} />
      </>
    );
  return (
    <Facts
      of={{
        "Stated reason": of.why && <q>{of.why}</q>,
        Asked: act(of.requested_by, of.requested_at),
        Lapses: of.status === "pending" && <Ago at={of.expires_at} />,
        Decided: act(of.decided_by, of.decided_at),
        Ends: of.status === "approved" && <Ago at={of.expires_at} />,
        Note: of.note,
        Policy: <PolicyLink name={of.policy} />,
        Labels: <LabelList of={of.labels} />,
      }}
    />
  );
}

function Card({ approval }: { approval: Approval }) {
  const { id, status, sandbox, generation, hash } = approval;
  return (
    <article class="panel">
      <div class="panel-head">
        <h2>
          <SandboxLink id={sandbox} generation={generation} /> asks to {gistOf(approval)}
        </h2>
        <Badge state={status} />
      </div>
      <div class="padded halves">
        <Request of={approval} />
        <Circumstances of={approval} />
      </div>
      <div class="panel-foot">
        <a href={link("approvals", id)}>{id}</a>
        <code title={hash}>hash {hash.slice(0, 12)}</code>
        <div class="row end">
          {(status === "pending" || status === "approved") && <Refuse approval={approval} />}
          {status === "pending" && <Approve approval={approval} />}
        </div>
      </div>
    </article>
  );
}

export function Approvals() {
  const { status = "pending", sandbox, cursor } = useRoute().query;
  const query = { status: status === "all" ? null : status, sandbox, cursor, limit: 20 };
  const page = useResource<ApprovalPage>(withQuery("approvals", query), { every: 2000 });
  const isWholeQueue = status === "pending" && !sandbox && !cursor;
  return (
    <Page title="Approvals" actions={<Tabs name="status" label="Status" among={TABS} />}>
      <Filters>
        <TextFilter name="sandbox" label="Sandbox" hint="Its whole id" />
      </Filters>
      <Loaded from={page}>
        {({ approvals, next_cursor }) => (
          <div class="stack" aria-busy={page.isStale}>
            {approvals.map((approval) => (
              <Card key={approval.id} approval={approval} />
            ))}
            {approvals.length === 0 && (
              <div class="panel">
                <Empty title={isWholeQueue ? "Nothing waits for approval" : "No request fits"}>
                  A runner asks when a sandbox needs one more destination, or a guarded tool.
                </Empty>
              </div>
            )}
            <Pager next={next_cursor} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}

export function OneApproval({ id }: { id: string }) {
  const approval = useResource<Approval>(path`approvals/${id}`, { every: 2000 });
  return (
    <Page title={id} within="approvals">
      <Loaded from={approval}>{(data) => <Card approval={data} />}</Loaded>
    </Page>
  );
}
