/** Which view each URL shows. */
import type { ComponentType } from "preact";
import type { IconName } from "../components/icon";
import { Page } from "../components/layout";
import { Empty } from "../components/placeholders";
import { link } from "../state/route";
import { Approvals, ApprovalView } from "../views/approvals/approvals";
import { Credentials, CredentialView } from "../views/credentials/credentials";
import { Events } from "../views/events/events";
import { IncidentView } from "../views/incidents/incident";
import { Incidents } from "../views/incidents/incidents";
import { Overview } from "../views/overview/overview";
import { Policies } from "../views/policies/policies";
import { PolicyView } from "../views/policies/policy";
import { SandboxView } from "../views/sandboxes/sandbox";
import { Sandboxes } from "../views/sandboxes/sandboxes";

interface Section {
  name: IconName;
  All: ComponentType;
  One?: ComponentType<{ id: string }>;
}

export const SECTIONS: Section[] = [
  { name: "overview", All: Overview },
  { name: "sandboxes", All: Sandboxes, One: SandboxView },
  { name: "events", All: Events },
  { name: "incidents", All: Incidents, One: IncidentView },
  { name: "approvals", All: Approvals, One: ApprovalView },
  { name: "policies", All: Policies, One: PolicyView },
  { name: "credentials", All: Credentials, One: CredentialView },
];

export function View({ section, subject }: { section: string; subject: string }) {
  const found = SECTIONS.find(({ name }) => name === (section || "overview"));
  if (found && !subject) return <found.All />;
  if (found?.One) return <found.One id={subject} />;
  return (
    <Page title="Not found">
      <div class="panel">
        <Empty title="There is no such view">
          <a href={link("overview")}>Go to the overview</a>
        </Empty>
      </div>
    </Page>
  );
}
