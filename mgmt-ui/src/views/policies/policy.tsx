/** One policy, to read, try out and change. Anyone may try a draft; an admin saves it. */
import type { PolicyList, PolicyText, Preview } from "api-types";
import { path } from "../../api/client";
import { Badge } from "../../components/badge";
import { Page, Panel } from "../../components/layout";
import { Callout, Loaded, ErrorCallout } from "../../components/placeholders";
import { useResource, useDebounced } from "../../state/resource";
import { link } from "../../state/route";
import { counted } from "../../text/format";
import { Create, Discard, Remove } from "./actions";
import { useDraft } from "./drafts";
import { Editor } from "./editor";
import { Rules } from "./rules";
import { Review } from "./save-dialog";
import { Suggest } from "./suggest";
import { ExplainPanel } from "./explain";

const DEBOUNCE_DELAY = 350;

interface EditorPanelsProps {
  name: string;
  text: string;
  isNew: boolean;
  onEdit: (text: string) => void;
}

function EditorPanels({ name, text, isNew, onEdit }: EditorPanelsProps) {
  const debounced = useDebounced(text, DEBOUNCE_DELAY);
  const body = { text: debounced, changes: false };
  const check = useResource<Preview>(path`policies/${name}/preview`, { body });
  const isChecked = debounced === text && !check.isStale && check.data !== undefined;
  const { rules, definition } = check.data ?? {};
  const validity = check.data?.valid ? (
    <span class="key good">Valid</span>
  ) : (
    <span class="key bad">{counted(check.data?.errors.length ?? 0, "error")}</span>
  );
  return (
    <div class="main-and-side">
      <div class="stack">
        <Panel title="Definition" aside={<span role="status">{isChecked && validity}</span>}>
          <Editor text={text} check={check.data} onEdit={onEdit} />
          <ErrorCallout failure={check.failure} />
        </Panel>
        {rules && <Rules of={rules} total={definition?.allow?.length ?? 0} />}
      </div>
      <div class="stack">
        <ExplainPanel name={name} text={debounced} isBroken={check.data?.valid === false} />
        {!isNew && <Suggest name={name} onUse={onEdit} />}
      </div>
    </div>
  );
}

export function PolicyView({ id: name }: { id: string }) {
  const saved = useResource<PolicyText>(path`policies/${name}/text`, { interval: 10_000 });
  const list = useResource<PolicyList>("policies", { interval: 10_000 }).data;
  const summary = list?.policies.find((policy) => policy.name === name);
  const [draft, setDraft] = useDraft(name);
  const text = draft?.text ?? saved.data?.text;
  const base = draft ? draft.base : (saved.data?.text ?? null);
  const edit = (typed: string) => setDraft(typed === base ? null : { text: typed, base });
  const isFromFile = saved.data?.source === "file";

  const badges = (
    <>
      {summary && <Badge state={summary.mode} />}
      {draft && <Badge state="not saved" tone="info" />}
      {summary && (
        <a href={link("sandboxes", "", { policy: name })}>
          {counted(summary.sandboxes, "sandbox", "sandboxes")}
        </a>
      )}
    </>
  );
  const actions = text !== undefined && (
    <>
      {summary && !isFromFile && <Remove policy={summary} />}
      <Create label="Copy" text={text} />
      <Discard name={name} draft={draft} />
      <Review name={name} draft={draft} summary={summary} onSaved={() => setDraft(null)} />
    </>
  );
  return (
    <Page title={name} within="policies" badges={badges} actions={actions}>
      {isFromFile && (
        <Callout tone="plain">
          The gateway's file defines this policy. You can try changes here, and then make them in
          the file or save a copy.
        </Callout>
      )}
      <Loaded from={{ data: text, failure: draft ? undefined : saved.failure }}>
        {(loaded) => <EditorPanels name={name} text={loaded} isNew={base === null} onEdit={edit} />}
      </Loaded>
    </Page>
  );
}
