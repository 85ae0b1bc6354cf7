/** Approving and refusing. The hash binds the decision to the request that was shown. */
import { path, send } from "../../api/client";
import type { Approval } from "../../api/shapes/approvals";
import { Action } from "../../parts/action";
import { Dialog, NoteField, textOf } from "../../parts/dialog";
import { useGateway } from "../../state/gateway";
import { gistOf, Request } from "./request";

function decider({ id, hash, sandbox }: Approval, verb: string, result: string) {
  return async (form: FormData) => {
    await send("POST", path`approvals/${id}/${verb}`, { hash, note: textOf(form, "note") });
    return `The request of ${sandbox} is ${result}.`;
  };
}

export function Approve({ approval }: { approval: Approval }) {
  const isOwn = useGateway().session.name === approval.requested_by;
  const act = decider(approval, "approve", "approved");
  const obstacle = isOwn && "The token that asked may not approve";
  return (
    <Action label="Approve" look="primary" needs="approver" obstacle={obstacle}>
      {(close) => (
        <Dialog title="Approve this request?" verb="Approve" act={act} onClose={close}>
          <p>
            From now, <strong>{approval.sandbox}</strong> may {gistOf(approval)}. No other sandbox
            gains anything.
          </p>
          <Request of={approval} />
          <NoteField />
        </Dialog>
      )}
    </Action>
  );
}

export function Refuse({ approval }: { approval: Approval }) {
  const isInForce = approval.status === "approved";
  const verb = isInForce ? "Take back" : "Refuse";
  const act = decider(approval, "refuse", isInForce ? "taken back" : "refused");
  return (
    <Action label={verb} look="wary" needs="approver">
      {(close) => (
        <Dialog title={`${verb} this request?`} verb={verb} isGrave act={act} onClose={close}>
          <p>
            <strong>{approval.sandbox}</strong> may {isInForce ? "no longer" : "not"}{" "}
            {gistOf(approval)}. Its runner can ask again.
          </p>
          <NoteField />
        </Dialog>
      )}
    </Action>
  );
}
