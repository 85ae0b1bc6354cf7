/** A dialog that saves a file, shows how far it has come, and stops when it is closed. */
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { download } from "../api/download";
import { bytes } from "../text/format";
import { Dialog } from "./dialog";

interface DownloadProps {
  title: string;
  choose: (form: FormData) => { target: string; name: string };
  /** What the answer's headers say is missing from the file. */
  caveat?: (headers: Headers) => string;
  onClose: () => void;
  children: ComponentChildren;
}

export function DownloadDialog({ title, choose, caveat, onClose, children }: DownloadProps) {
  const [control] = useState(() => new AbortController());
  const [size, setSize] = useState(0);
  useEffect(() => () => control.abort(), [control]);

  async function act(form: FormData) {
    const { target, name } = choose(form);
    const headers = await download(target, name, control.signal, setSize);
    return `Saved ${name}. ${caveat?.(headers) ?? ""}`;
  }
  return (
    <Dialog title={title} verb="Download" isStoppable act={act} onClose={onClose}>
      {children}
      {size > 0 && <p class="muted">{bytes(size)} received</p>}
    </Dialog>
  );
}
