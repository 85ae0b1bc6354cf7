/** Modal questions. The browser's <dialog> keeps the focus inside, and gives it back. */
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { failureOf, type Failure } from "../api/client";
import { announce } from "../state/notices";
import { refreshAll } from "../state/resource";
import { Problem } from "./states";

interface DialogProps {
  title: string;
  verb: string;
  isGrave?: boolean;
  isWide?: boolean;
  isBlocked?: boolean;
  /** Closing it stops the work. A change that has been sent cannot be called back. */
  isStoppable?: boolean;
  /** Does it, and says what was done. */
  act: (form: FormData) => Promise<string>;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog(props: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const id = useId();
  const [isBusy, setBusy] = useState(false);
  const [failure, setFailure] = useState<Failure>();
  useLayoutEffect(() => element.current?.showModal(), []);

  async function submit(form: HTMLFormElement) {
    setBusy(true);
    setFailure(undefined);
    try {
      announce(await props.act(new FormData(form)));
      element.current?.close();
    } catch (error) {
      const found = failureOf(error);
      if (element.current?.open) setFailure(found);
      else if (!props.isStoppable) announce(`${props.verb} failed: ${found.message}.`);
    }
    setBusy(false);
    refreshAll();
  }

  return (
    <dialog
      ref={element}
      class={props.isWide ? "wide" : ""}
      aria-labelledby={id}
      onClose={props.onClose}
    >
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (!isBusy) void submit(event.currentTarget);
        }}
      >
        <h2 id={id}>{props.title}</h2>
        {props.children}
        <Problem failure={failure} />
        <div class="row end">
          <button type="button" onClick={() => element.current?.close()}>
            {isBusy && !props.isStoppable ? "Hide" : "Cancel"}
          </button>
          <button class={props.isGrave ? "grave" : "primary"} disabled={props.isBlocked}>
            {isBusy ? "Working…" : props.verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

export function textOf(form: FormData, name: string): string | undefined {
  const value = form.get(name);
  return typeof value === "string" && value.trim() ? value.trim() : undefined;
}

export function NoteField({ review }: { review?: boolean }) {
  return (
    <label class="field">
      <span>{review ? "Review: what happened, and what was done" : "Note (optional)"}</span>
      <textarea name="note" rows={review ? 4 : 2} required={review} />
    </label>
  );
}
