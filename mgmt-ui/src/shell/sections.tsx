/** Which view each URL shows. */
import type { ComponentType } from "preact";
import type { IconName } from "../parts/icon";
import { Page } from "../parts/layout";
import { Empty } from "../parts/states";
import { link } from "../state/route";
import { Approvals, OneApproval } from "../views/approvals/approvals";
import { Events } from "../views/events/events";
import { OneIncident } from "../views/incidents/incident";
import { Incidents } from "../views/incidents/incidents";
import { Overview } from "../views/overview/overview";
import { Policies } from "../views/policies/policies";
import { OnePolicy } from "../views/policies/policy";
import { OneSandbox } from "../views/sandboxes/sandbox";
import { Sandboxes } from "../views/sandboxes/sandboxes";

interface Section {
  name: IconName;
  All: ComponentType;
  One?: ComponentType<{ id: string }>;
}

export const SECTIONS: Section[] = [
  { name: "overview", All: Overview },
  { name: "sandboxes", All: Sandboxes, One: OneSandbox },
  { name: "events", All: Events },
  { name: "incidents", All: Incidents, One: OneIncident },
  { name: "approvals", All: Approvals, One: OneApproval },
  { name: "policies", All: Policies, One: OnePolicy },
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
