/** Cutting off every sandbox, and undoing that. */
import { send } from "../api/client";
import type { Lockdown } from "../api/shapes/gateway";
import { Action } from "../parts/action";
import { Dialog, NoteField, textOf } from "../parts/dialog";
import { Callout } from "../parts/states";
import { Time } from "../parts/values";
import { useGateway } from "../state/gateway";
import { useResource } from "../state/resource";
import { counted } from "../text/format";

async function lockDown(form: FormData) {
  const { stored } = await send<Lockdown>("POST", "lockdown", { note: textOf(form, "note") });
  return `The gateway is locked down${stored ? "" : ", but that is not on its disk yet"}.`;
}

async function lift(form: FormData) {
  await send("DELETE", "lockdown", { note: textOf(form, "note") });
  return "The lockdown is lifted.";
}

export function LockDown() {
  const { name, sandboxes, lockdown } = useGateway().overview.status;
  const obstacle = lockdown && "It is locked down already";
  return (
    <Action label="Lock down" icon="lock" look="wary" needs="admin" obstacle={obstacle}>
      {(close) => (
        <Dialog
          title={`Lock down ${name}?`}
          verb="Lock down"
          isGrave
          act={lockDown}
          onClose={close}
        >
          <p>
            This cuts off <strong>{counted(sandboxes.total, "sandbox", "sandboxes")}</strong> at
            once, and any that are registered later. Every open connection is reset, and nothing
            crosses until an admin lifts the lockdown. No hooks run.
          </p>
          <NoteField />
        </Dialog>
      )}
    </Action>
  );
}

export function LockdownBanner() {
  const { data } = useResource<Lockdown>("lockdown", { every: 10_000 });
  return (
    <Callout tone="bad">
      <span>
        <strong>Locked down.</strong> Nothing crosses the gateway
        {data?.since && (
          <>
            {" since "}
            <Time at={data.since} /> UTC
          </>
        )}
        . {data?.note && <q>{data.note}</q>}
      </span>
      <Action label="Lift lockdown" needs="admin">
        {(close) => (
          <Dialog title="Lift the lockdown?" verb="Lift lockdown" act={lift} onClose={close}>
            <p>
              Sandboxes can reach what their policies allow again. Contained ones stay contained.
            </p>
            <NoteField />
          </Dialog>
        )}
      </Action>
    </Callout>
  );
}
