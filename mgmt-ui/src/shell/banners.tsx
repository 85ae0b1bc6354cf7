/** The banners above every view, which warn of old responses and a gateway that does not forward. */
import type { Status } from "api-types";
import type { ApiError } from "../api/client";
import type { Tone } from "../components/badge";
import { Callout } from "../components/placeholders";
import { AnswerTime } from "../components/inline-values";
import { useOldest } from "../state/response-age";
import { useGateway } from "../state/gateway-context";
import { useResource } from "../state/resource";
import { sentence } from "../text/format";
import { LockdownBanner } from "./lockdown";

export interface HealthProblem {
  /** For the sidebar. */
  label: string;
  tone: Tone;
  title: string;
  text: string;
}

/** How /healthz begins to say what the status says of the proxy. */
const PROXY_FAULT = "inspected rules pass nothing";

function problemsOf(
  { ports, journal, stored, proxy }: Status,
  health: ApiError | undefined,
): HealthProblem[] {
  const down = Object.entries(ports).flatMap(([name, { link }]) => (link ? [] : [name]));
  const problems: (HealthProblem | false)[] = [
    down.length > 0 && {
      label: "no link",
      tone: "bad",
      title: down.length > 1 ? "Both ports are down." : `The ${down.join()} port is down.`,
      text: "Nothing crosses the gateway.",
    },
    proxy.needed &&
      proxy.error !== null && {
        label: proxy.up ? "authority expired" : "proxy down",
        tone: "bad",
        title: sentence(proxy.error),
        text: "Inspected rules pass nothing. Other rules are not affected.",
      },
    health?.status === 503 &&
      !health.message.startsWith(PROXY_FAULT) && {
        label: "unhealthy",
        tone: "bad",
        title: "The gateway is not healthy.",
        text: sentence(health.message),
      },
    !journal.writable && {
      label: "disk fault",
      tone: "bad",
      title: "The journal cannot be written.",
      text: "New events are not shown, and new connections stop once the queues are full.",
    },
    !stored && {
      label: "disk fault",
      tone: "warn",
      title: "The state cannot be stored.",
      text: "Some changes are in force, but are not on the gateway's disk yet.",
    },
  ];
  return problems.filter((problem) => problem !== false);
}

/** What is wrong with a gateway that answers, most severe first. */
export function useHealthProblems(status: Status | undefined): HealthProblem[] {
  const health = useResource("../healthz", { interval: 5000, isProbe: true });
  return status ? problemsOf(status, health.failure) : [];
}

/** `connectionError` is why the gateway does not respond, in which case all data is old. */
export function Banners({
  connectionError,
  problems,
}: {
  connectionError: ApiError | undefined;
  problems: HealthProblem[];
}) {
  const { lockdown } = useGateway().overview.status;
  const oldest = useOldest();

  if (connectionError)
    return (
      <Callout tone="bad">
        <span>
          <strong>Lost the gateway.</strong>{" "}
          {connectionError.status !== 0 && sentence(connectionError.message)} What you see is from{" "}
          <AnswerTime at={oldest.any ?? Date.now()} />, and may no longer be true.{" "}
          {lockdown && "It was locked down when it last answered."} Trying again…
        </span>
      </Callout>
    );
  return (
    <>
      {oldest.late !== undefined && (
        <Callout tone="warn">
          <span>
            <strong>Out of date.</strong> Some of what you see is from{" "}
            <AnswerTime at={oldest.late} />, and may no longer be true. Trying again…
          </span>
        </Callout>
      )}
      {problems.map(({ tone, title, text }) => (
        <Callout key={title} tone={tone}>
          <span>
            <strong>{title}</strong> {text}
          </span>
        </Callout>
      ))}
      {lockdown && <LockdownBanner />}
    </>
  );
}
