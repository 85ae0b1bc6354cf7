/** The newest events that fit a filter, kept up to date with bounded work and memory. */
import { useEffect, useState } from "preact/hooks";
import { failureOf, type Query } from "../api/client";
import { readHistory } from "../api/history";
import { idOf, type EventPage, type GatewayEvent } from "../api/shapes/events";
import { openStream } from "../api/stream";
import { isSeen, pause } from "./attention";
import type { Resource } from "./resource";
import { useStore } from "./store";

export interface Recent extends EventPage {
  /** Events come faster than they can be shown, so that some never are. */
  isFlooded?: boolean;
  /** The list has moved on since `next_cursor` was given. */
  hasMoved?: boolean;
}

const DRAW_EVERY = 500;
const REST = 1500;
/** The gateway sends a heartbeat after 5 seconds. */
const SILENCE_MAX = 15_000;

function joined(old: Recent, lines: string[], size: number): Recent {
  const known = new Set(old.events.map(idOf));
  const fresh = lines.map((line) => JSON.parse(line) as GatewayEvent).reverse();
  const events = [...fresh.filter((event) => !known.has(idOf(event))), ...old.events];
  events.sort((a, b) => b.sallyport.epoch - a.sallyport.epoch || b.sallyport.seq - a.sallyport.seq);
  const hasMoved = old.hasMoved === true || events.length > size;
  return { events: events.slice(0, size), next_cursor: old.next_cursor, hasMoved };
}

/**
 * Follows one stream. It gives up, and returns true, as soon as more than a list's worth waits to be
 * drawn: to read on would only be to fall behind.
 */
async function follow(
  filter: Query,
  size: number,
  outer: AbortSignal,
  wasFlooded: boolean,
  show: (recent: Recent) => void,
): Promise<boolean> {
  const control = new AbortController();
  const signal = AbortSignal.any([outer, control.signal]);
  let timer: number | undefined;
  try {
    // With the stream open first, no event falls between the two.
    const stream = await openStream(filter, signal);
    let recent: Recent = { ...(await readHistory(filter, size, signal)), isFlooded: wasFlooded };
    let waiting: string[] = [];
    let heardAt = performance.now();
    show(recent);
    timer = setInterval(() => {
      if (performance.now() - heardAt > SILENCE_MAX) control.abort();
      if (waiting.length > 0 || recent.isFlooded) show((recent = joined(recent, waiting, size)));
      waiting = [];
    }, DRAW_EVERY);
    for await (const lines of stream) {
      heardAt = performance.now();
      if (waiting.length + lines.length > size) return true;
      waiting.push(...lines);
    }
    return false;
  } finally {
    clearInterval(timer);
    control.abort();
  }
}

/** While it is not live the list stands still. With a cursor it is that page of the past. */
export function useEvents(
  filter: Query,
  size: number,
  isLive: boolean,
  cursor?: string,
): Resource<Recent> {
  const [held, setHeld] = useState<Resource<Recent> & { request?: string }>({});
  const isFollowed = useStore(isSeen) && isLive && cursor === undefined;
  const request = JSON.stringify([filter, cursor]);
  const isIdle = !isFollowed && held.request === request && held.data !== undefined;

  useEffect(() => {
    if (isIdle) return undefined;
    const [wanted, from] = JSON.parse(request) as [Query, string | null];
    const control = new AbortController();
    const { signal } = control;
    const isOver = () => signal.aborted;
    const show = (data: Recent) => {
      if (!isOver()) setHeld({ data, request });
    };

    void (async () => {
      for (let isFlooded = false; !isOver();) {
        try {
          if (isFollowed) isFlooded = await follow(wanted, size, signal, isFlooded, show);
          else show(await readHistory(wanted, size, signal, from));
        } catch (error) {
          if (isOver()) return;
          const failure = failureOf(error);
          const kept = (old: typeof held) => (old.request === request ? old.data : undefined);
          setHeld((old) => ({ data: kept(old), failure, request }));
          if (!failure.isPassing) return;
        }
        await pause(REST, signal);
      }
    })();
    return () => control.abort();
  }, [request, size, isFollowed, isIdle]);

  return { ...held, isStale: held.request !== request };
}
