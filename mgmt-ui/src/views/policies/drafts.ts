/** Unsaved edits. They last as long as the tab, through reloads and an expired token. */
import { useState } from "preact/hooks";

export interface Draft {
  text: string;
  /** The saved text that it began from, or null for a new policy. */
  base: string | null;
}

const keyOf = (name: string) => `sallyport.draft.${name}`;

export function keepDraft(name: string, draft: Draft | null): void {
  if (draft) sessionStorage.setItem(keyOf(name), JSON.stringify(draft));
  else sessionStorage.removeItem(keyOf(name));
}

export function useDraft(name: string) {
  const [draft, setDraft] = useState(
    () => JSON.parse(sessionStorage.getItem(keyOf(name)) ?? "null") as Draft | null,
  );
  function change(next: Draft | null) {
    setDraft(next);
    keepDraft(name, next);
  }
  return [draft, change] as const;
}
