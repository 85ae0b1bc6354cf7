/** Times, notes, labels and links, which many views show inline. */
import type { Labels } from "api-types";
import { useGateway } from "../state/gateway-context";
import { link } from "../state/route";
import { Store, useStore } from "../state/store";
import { timeOfDay, day, duration, parseTimestamp, linesOf } from "../text/format";

const today = new Store(day(Date.now()));
setInterval(() => today.set(day(Date.now())), 1000);

const stamp = (time: number) => `${day(time)} ${timeOfDay(time)}`;

/** The time of day, after the date unless that is today. A number is milliseconds since 1970. */
export function Time({ at }: { at: string | number }) {
  const time = typeof at === "string" ? parseTimestamp(at) : at;
  const isToday = useStore(today) === day(time);
  return <time title={`${stamp(time)} UTC`}>{isToday ? timeOfDay(time) : stamp(time)}</time>;
}

/** When an answer came, by the gateway's clock. */
export function AnswerTime({ at }: { at: number }) {
  return (
    <>
      <Time at={at + useGateway().clockOffset} /> UTC
    </>
  );
}

/** By the gateway's clock, which the browser's may not agree with. */
export function Ago({ at }: { at: string }) {
  const seconds = (Date.now() + useGateway().clockOffset - parseTimestamp(at)) / 1000;
  const size = Math.abs(seconds);
  const span = duration(size < 60 ? size : size - (size % 60));
  const text = size < 3 ? "just now" : seconds < 0 ? `in ${span}` : `${span} ago`;
  return <time title={`${stamp(parseTimestamp(at))} UTC`}>{text}</time>;
}

/** What a person typed, on its own lines. */
export function Lines({ of }: { of: string }) {
  return <>{linesOf(of).map((line, index) => [index > 0 && <br />, line])}</>;
}

export function Quote({ of }: { of: string | null | undefined }) {
  if (!of) return null;
  return (
    <q>
      <Lines of={of} />
    </q>
  );
}

export function LabelList({ of, most = Infinity }: { of: Labels; most?: number }) {
  const labels = Object.entries(of);
  if (labels.length === 0) return <span class="muted">none</span>;
  return (
    <span class="row tight">
      {labels.slice(0, most).map(([key, value]) => (
        <span key={key} class="label">
          <bdi class="muted">{key}</bdi>=<bdi>{value}</bdi>
        </span>
      ))}
      {labels.length > most && <span class="muted">+{labels.length - most}</span>}
    </span>
  );
}

export function CodeList({ of }: { of: string[] }) {
  return <>{of.map((text, index) => [index > 0 && ", ", <code key={index}>{text}</code>])}</>;
}

/** A record names its generation, so that its link leads to no successor with the same id. */
export function SandboxLink({ id, generation }: { id: string; generation?: number }) {
  return <a href={link("sandboxes", id, { generation })}>{id}</a>;
}

export function CredentialLink({ name }: { name: string }) {
  return <a href={link("credentials", name)}>{name}</a>;
}

export function PolicyLink({ name }: { name: string }) {
  return <a href={link("policies", name)}>{name}</a>;
}
