import { path, send } from "../../api/client";
import type { Incident } from "../../api/shapes/incidents";
import { Action } from "../../parts/action";
import { Dialog, NoteField, textOf } from "../../parts/dialog";
import { DownloadDialog } from "../../parts/download";

export function Bundle({ id }: { id: string }) {
  const choose = () => ({ target: path`incidents/${id}/bundle`, name: `incident-${id}.tar` });
  return (
    <Action label="Bundle" icon="download">
      {(close) => (
        <DownloadDialog title={`Bundle of incident ${id}`} choose={choose} onClose={close}>
          <p>
            A tar file of its events, packets and hook results, the policy as it stood, and a signed
            manifest. <code>sallyport verify</code> checks it offline.
          </p>
        </DownloadDialog>
      )}
    </Action>
  );
}

export function Close({ incident: { id, sandbox, hooks_finished } }: { incident: Incident }) {
  async function act(form: FormData) {
    await send("POST", path`incidents/${id}/close`, { note: textOf(form, "note") });
    return `Incident ${id} is closed.`;
  }
  const obstacle = !hooks_finished && "Its hooks are still running";
  return (
    <Action label="Close with a review" look="primary" needs="approver" obstacle={obstacle}>
      {(close) => (
        <Dialog title={`Close incident ${id}?`} verb="Close incident" act={act} onClose={close}>
          <p>
            It cannot be opened again, and its events and packets may then age out, so download its
            bundle first. This does not release <strong>{sandbox}</strong>.
          </p>
          <NoteField review />
        </Dialog>
      )}
    </Action>
  );
}
