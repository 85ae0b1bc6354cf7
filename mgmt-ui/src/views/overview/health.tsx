/** The gateway's own state. */
import type { Status } from "api-types";
import type { Tone } from "../../components/badge";
import { Gauge } from "../../components/gauge";
import { Panel } from "../../components/layout";
import { useGateway } from "../../state/gateway-context";
import {
  bytes,
  capitalize,
  count,
  counted,
  day,
  duration,
  parseTimestamp,
  words,
} from "../../text/format";
import { AuthorityButton } from "../credentials/authority";

const EXPIRY_WARNING = 30 * 86_400_000;

type Check = [name: string, tone: Tone, text: string];

function feedCheck({ feed }: Status): Check {
  if (!feed) return ["Feed", "plain", "not configured"];
  const lag = `${counted(feed.lag, "event")} behind`;
  if (feed.connected) return ["Feed", "good", `connected, ${lag}`];
  return ["Feed", "bad", `${feed.error ?? "not connected"}; ${lag}`];
}

function proxyCheck({ proxy: { up, needed, restarts, error } }: Status): Check {
  const unneeded = needed ? "" : "; no rule is inspected";
  if (!up) return ["Proxy", needed ? "bad" : "warn", `${error ?? "down"}${unneeded}`];
  return ["Proxy", "good", `up${restarts ? `, ${counted(restarts, "restart")}` : ""}${unneeded}`];
}

function authorityCheck({ proxy: { authority_expires } }: Status, now: number): Check {
  if (!authority_expires) return ["Authority", "plain", "none"];
  const end = parseTimestamp(authority_expires);
  if (end <= now) return ["Authority", "bad", `expired on ${day(end)}`];
  return ["Authority", end - now < EXPIRY_WARNING ? "warn" : "good", `expires on ${day(end)}`];
}

function checksOf(status: Status, now: number): Check[] {
  const ports = Object.entries(status.ports).map(([name, { link, received, dropped }]): Check => [
    `${capitalize(name)} port`,
    link ? "good" : "bad",
    `${link ? "up" : "down"}, ${counted(received, "frame")} in, ${count(dropped)} dropped`,
  ]);
  const { writable, seq } = status.journal;
  return [
    ...ports,
    proxyCheck(status),
    authorityCheck(status, now),
    ["Journal", writable ? "good" : "bad", writable ? counted(seq, "event") : "cannot be written"],
    ["State", status.stored ? "good" : "bad", status.stored ? "on disk" : "not yet on disk"],
    feedCheck(status),
  ];
}

export function Health() {
  const { status, disk, now } = useGateway().overview;
  const uptime = duration((parseTimestamp(now) - parseTimestamp(status.started_at)) / 1000);
  const about = `Version ${status.version} · ${counted(status.workers, "worker")} · up ${uptime}`;
  const aside = (
    <>
      <span class="muted">{about}</span>
      <AuthorityButton />
    </>
  );
  return (
    <Panel title="Gateway health" aside={aside}>
      <div class="padded health">
        <dl class="facts">
          {checksOf(status, parseTimestamp(now)).map(([name, tone, text]) => (
            <div key={name}>
              <dt class={`key ${tone}`}>{name}</dt>
              <dd>{text}</dd>
            </div>
          ))}
        </dl>
        <div class="gauges">
          {Object.entries(status.pools).map(([name, { used, size }]) => (
            <Gauge
              key={name}
              label={capitalize(words(name))}
              used={used}
              limit={size}
              format={name.endsWith("bytes") ? bytes : count}
            />
          ))}
          {disk && (
            <Gauge label="Disk" used={disk.size - disk.free} limit={disk.size} format={bytes} />
          )}
        </div>
      </div>
    </Panel>
  );
}
