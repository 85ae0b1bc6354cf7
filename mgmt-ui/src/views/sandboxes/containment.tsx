/** Containing and releasing. Each names the generation that the user saw, and so hits no successor. */
import { path, send } from "../../api/client";
import type { Sandbox } from "../../api/shapes/sandboxes";
import { Action } from "../../parts/action";
import { Dialog, NoteField, textOf } from "../../parts/dialog";

function switcher({ id, generation }: Sandbox, verb: string, result: string) {
  return async (form: FormData) => {
    const body = { note: textOf(form, "note") };
    const { stored } = await send<Sandbox>("POST", path`sandboxes/${id}/${verb}`, body, generation);
    return `${id} is ${result}${stored ? "" : ", but that is not on the gateway's disk yet"}.`;
  };
}

export function Contain({ sandbox }: { sandbox: Sandbox }) {
  const act = switcher(sandbox, "contain", "contained");
  return (
    <Action label="Contain" icon="lock" look="wary" needs="runner">
      {(close) => (
        <Dialog title={`Contain ${sandbox.id}?`} verb="Contain" isGrave act={act} onClose={close}>
          <p>
            Its connections are reset, and none of its traffic crosses until an admin releases it.
            An incident opens and the gateway's hooks run. They may end the sandbox for good.
          </p>
          <NoteField />
        </Dialog>
      )}
    </Action>
  );
}

export function Release({ sandbox }: { sandbox: Sandbox }) {
  const act = switcher(sandbox, "release", "released");
  return (
    <Action label="Release" look="primary" needs="admin">
      {(close) => (
        <Dialog title={`Release ${sandbox.id}?`} verb="Release" act={act} onClose={close}>
          <p>
            It can again reach what the policy <strong>{sandbox.policy}</strong> allows, and its
            violations are cleared. Its incident stays open, and what hooks did is not undone.
          </p>
          <NoteField />
        </Dialog>
      )}
    </Action>
  );
}
