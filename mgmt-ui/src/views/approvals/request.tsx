/** What an approval asks for. */
import type { Approval } from "api-types";
import type { ComponentChildren } from "preact";
import { CredentialLink } from "../../components/inline-values";
import { PropertyList, CodeBlock } from "../../components/layout";
import { duration, json } from "../../text/format";

export function summarizeRequest({ request, duration: seconds }: Approval): string {
  if ("tool" in request) return `call ${request.tool} once`;
  const { host, cidr = "", methods, paths, credential } = request;
  const verb = methods?.length ? `send ${methods.join(" or ")} to` : "reach";
  const key = credential
    ? ` with the credential ${credential}`
    : request.sandbox_keys
      ? " with its own keys"
      : "";
  return `${verb} ${host ?? cidr}${paths?.[0] ?? ""}${key} for ${duration(seconds ?? 0)}`;
}

interface RequestProps {
  of: Approval;
  /** Further facts, for the same list. */
  more?: Record<string, ComponentChildren>;
}

/** All that would be allowed, with nothing cut short. */
export function Request({ of: { request, opens, duration: seconds }, more }: RequestProps) {
  if ("tool" in request)
    return (
      <PropertyList
        of={{
          Tool: <code>{request.tool}</code>,
          Parameters: <CodeBlock text={json(request.parameters)} isWhole />,
          "Called from": request.source_file && <code>{request.source_file}</code>,
          For: "This one call",
          ...more,
        }}
      />
    );
  return (
    <PropertyList
      of={{
        Destination: <code>{request.host ?? request.cidr}</code>,
        Ports: request.ports.join(", "),
        Protocols: request.protocols.join(", ").toUpperCase(),
        Methods: request.methods?.join(", "),
        Paths: request.paths?.length ? <code>{request.paths.join(" ")}</code> : null,
        Inspected: request.inspect && "Yes: each request is judged",
        Credential: request.credential && <CredentialLink name={request.credential} />,
        Keys: request.sandbox_keys && "The sandbox's own keys may leave",
        Opens: opens,
        For: duration(seconds ?? 0),
        ...more,
      }}
    />
  );
}
