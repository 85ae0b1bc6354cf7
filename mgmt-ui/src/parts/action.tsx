/** A button that asks before it acts, and that only the right role can press. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Role } from "../api/shapes/gateway";
import { useMay } from "../state/gateway";
import { Icon, type IconName } from "./icon";

interface ActionProps {
  label: string;
  needs?: Role;
  /** Why it cannot be done now, whatever the role. */
  obstacle?: string | false;
  look?: "primary" | "wary";
  icon?: IconName;
  /** Makes the dialog. It is called once, so what was read is what is confirmed. */
  children: (close: () => void) => ComponentChildren;
}

export function Action({ label, needs, obstacle, look, icon, children }: ActionProps) {
  const [dialog, setDialog] = useState<ComponentChildren>(null);
  const lacksRole = !useMay(needs ?? "viewer") && needs !== undefined;
  const roles = needs === "admin" ? "an admin" : `an admin or ${needs ?? ""}`;
  const whyNot = lacksRole ? `Only ${roles} may do this` : obstacle || undefined;
  return (
    <>
      <button
        type="button"
        class={look}
        disabled={whyNot !== undefined}
        title={whyNot}
        onClick={() => setDialog(children(() => setDialog(null)))}
      >
        {icon && <Icon name={icon} />}
        {label}
      </button>
      {dialog}
    </>
  );
}
