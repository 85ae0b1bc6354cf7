/** Small values that many views show. */
import type { Labels } from "../api/shapes/sandboxes";
import { useGateway } from "../state/gateway";
import { link } from "../state/route";
import { clock, day, duration, instant } from "../text/format";

/** The time of day, after the date unless that is today. */
export function Time({ at }: { at: string }) {
  const moment = instant(at);
  const date = day(moment) === day(Date.now()) ? "" : `${day(moment)} `;
  return <time title={`${day(moment)} ${clock(moment)} UTC`}>{date + clock(moment)}</time>;
}

/** By the gateway's clock, which the browser's may not agree with. */
export function Ago({ at }: { at: string }) {
  const seconds = (instant(useGateway().overview.now) - instant(at)) / 1000;
  const size = Math.abs(seconds);
  const span = duration(size < 60 ? size : size - (size % 60));
  const text = size < 3 ? "just now" : seconds < 0 ? `in ${span}` : `${span} ago`;
  return <time title={`${day(instant(at))} ${clock(instant(at))} UTC`}>{text}</time>;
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

/** A record names its generation, so that its link leads to no successor with the same id. */
export function SandboxLink({ id, generation }: { id: string; generation?: number }) {
  return <a href={link("sandboxes", id, { generation })}>{id}</a>;
}

export function PolicyLink({ name }: { name: string }) {
  return <a href={link("policies", name)}>{name}</a>;
}
