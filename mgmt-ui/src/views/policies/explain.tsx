/** "Would this be allowed?", by the text in the editor. Nothing is sent to the destination. */
import type { Explanation } from "api-types";
import { path } from "../../api/client";
import { ChoiceFilter, TextFilter } from "../../components/filters";
import { CredentialLink } from "../../components/inline-values";
import { CodeBlock, Panel } from "../../components/layout";
import { Callout, ErrorCallout } from "../../components/placeholders";
import { useGateway } from "../../state/gateway-context";
import { useResource } from "../../state/resource";
import { useRoute } from "../../state/route";
import { sentence } from "../../text/format";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
/** A host with no port, or anything with a path but no scheme, is taken as a browser would take it. */
const BARE = /^([\w.-]+|\[[\da-f:.]+\])((:\d+)?\/|$)/i;

function Inspection({ of: { credential, depends_on_body } }: { of: Explanation }) {
  return (
    <>
      <p>
        The request is inspected
        {credential && (
          <>
            , and gets the credential <CredentialLink name={credential} />
          </>
        )}
        .
      </p>
      {depends_on_body.length > 0 && (
        <p>It also depends on its body: {depends_on_body.join("; ")}.</p>
      )}
    </>
  );
}

function Answer({ of }: { of: Explanation }) {
  const { allowed, summary, rule, missing, change, notes, mode } = of;
  const { lockdown } = useGateway().overview.status;
  const refused = mode === "monitor" ? "Would be denied, but is only monitored." : "Denied.";
  return (
    <>
      <Callout tone={allowed ? "good" : mode === "monitor" ? "warn" : "bad"}>
        <span>
          <strong>{allowed ? "Allowed." : refused}</strong> {sentence(summary)}
        </span>
      </Callout>
      {lockdown && <p>Nothing crosses until the lockdown is lifted.</p>}
      {rule && (
        <p>
          {rule.kind === "closest" ? "The closest rule" : "Decided by"}
          {rule.line !== null && `, on line ${rule.line}`}: <code>{rule.text}</code>
        </p>
      )}
      {missing && (
        <p>
          This rule under <code>allow</code> would admit it:
        </p>
      )}
      {missing && <CodeBlock text={`- ${missing}`} />}
      {change && <p>These keys on that rule would admit it:</p>}
      {change && <CodeBlock text={change} />}
      {of.inspected && <Inspection of={of} />}
      {notes.map((note) => (
        <p key={note} class="muted">
          {sentence(note)}
        </p>
      ))}
    </>
  );
}

export function ExplainPanel({
  name,
  text,
  isBroken,
}: {
  name: string;
  text: string;
  isBroken: boolean;
}) {
  const { url: typed = "", method, model, key } = useRoute().query;
  const url = BARE.test(typed) ? `https://${typed}` : typed;
  const target = url && !isBroken ? path`policies/${name}/explain` : null;
  const { data, failure, isStale } = useResource<Explanation>(target, {
    body: { url, method, model, key, text },
  });
  return (
    <Panel title="Would this be allowed?">
      <div class="padded stack">
        <div class="filters">
          <TextFilter name="url" label="URL or host:port" hint="https://pypi.org/simple/" />
          <ChoiceFilter
            name="method"
            label="Method"
            choices={METHODS}
            format={String}
            unset="Default"
          />
          <ChoiceFilter name="key" label="Key" choices={["placeholder", "own"]} unset="None" />
          <TextFilter name="model" label="Model" hint="For a model call" />
        </div>
        <div class="stack tight" aria-live="polite" aria-busy={isStale}>
          {data && <Answer of={data} />}
          {url && isBroken && <p class="muted">Mend the errors in the editor first.</p>}
          {!url && <p class="muted">It is judged by the text in the editor, saved or not.</p>}
        </div>
        <ErrorCallout failure={failure} />
      </div>
    </Panel>
  );
}
