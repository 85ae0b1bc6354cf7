/** Approving and refusing. The hash binds the decision to the request that was shown. */
import type { Approval } from "api-types";
import { path, sendChange } from "../../api/client";
import { DialogButton } from "../../components/dialog-button";
import { Dialog } from "../../components/dialog";
import { NoteField, noteOf } from "../../components/note-field";
import { useGateway } from "../../state/gateway-context";
import { useResource } from "../../state/resource";
import { useSandbox } from "../../state/sandbox";
import { IfApproved, IfRefused } from "./decision-effects";
import { statusLabel } from "./status";
import { Request } from "./request";

interface DecisionProps {
  approval: Approval;
  onClose: () => void;
}

function submitDecision({ id, hash, sandbox }: Approval, verb: string, result: string) {
  return async (form: FormData) => {
    await sendChange("POST", path`approvals/${id}/${verb}`, { hash, note: noteOf(form) });
    return `The request of ${sandbox} is ${result}.`;
  };
}

/** The request's sandbox as it is now, and the change that makes the decision impossible, if any. */
function useCurrentState(shown: Approval) {
  const { sandbox, isGone } = useSandbox(shown.sandbox, shown.generation);
  const now = useResource<Approval>(path`approvals/${shown.id}`, { interval: 2000 }).data ?? shown;

  function disabledReason(): string | false {
    if (isGone) return `${shown.sandbox} has been removed, and its request has ended with it.`;
    if (now.status === shown.status) return false;
    if (now.status === "used") return "The call has been approved and made since this opened.";
    if (now.status !== "expired")
      return `This request has been ${statusLabel(now)} by ${now.decided_by ?? ""} since this opened.`;
    return now.decided_by === null
      ? "This request has lapsed unanswered since this opened."
      : "This approval has run out since this opened.";
  }
  return { sandbox, disabledReason: disabledReason() };
}

function ApproveDialog({ approval, onClose }: DecisionProps) {
  const { sandbox, disabledReason } = useCurrentState(approval);
  return (
    <Dialog
      title="Approve this request?"
      verb="Approve"
      subject={approval.id}
      disabledReason={disabledReason}
      onSubmit={submitDecision(approval, "approve", "approved")}
      onClose={onClose}
    >
      <IfApproved approval={approval} sandbox={disabledReason ? undefined : sandbox} />
      <Request of={approval} />
      <NoteField />
    </Dialog>
  );
}

export function Approve({ approval }: { approval: Approval }) {
  const isOwn = useGateway().session.name === approval.requested_by;
  const disabledReason = isOwn && "The token that asked may not approve";
  return (
    <DialogButton
      label="Approve"
      variant="primary"
      requiredRole={approval.needs_admin ? "admin" : "approver"}
      disabledReason={disabledReason}
    >
      {(close) => <ApproveDialog approval={approval} onClose={close} />}
    </DialogButton>
  );
}

function RefuseDialog({ approval, verb, onClose }: DecisionProps & { verb: string }) {
  const { sandbox, disabledReason } = useCurrentState(approval);
  return (
    <Dialog
      title={`${verb} this request?`}
      verb={verb}
      subject={approval.id}
      disabledReason={disabledReason}
      isDestructive
      onSubmit={submitDecision(
        approval,
        "refuse",
        approval.status === "approved" ? "taken back" : "refused",
      )}
      onClose={onClose}
    >
      <IfRefused approval={approval} sandbox={disabledReason ? undefined : sandbox} />
      <NoteField />
    </Dialog>
  );
}

export function Refuse({ approval }: { approval: Approval }) {
  const verb = approval.status === "approved" ? "Take back" : "Refuse";
  return (
    <DialogButton label={verb} variant="danger-outline" requiredRole="approver">
      {(close) => <RefuseDialog approval={approval} verb={verb} onClose={close} />}
    </DialogButton>
  );
}
