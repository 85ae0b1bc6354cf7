/** Numbers, sizes and times, as people read them. Times are in UTC, as in the API and the journal. */

function scaled(value: number, units: string[]): string {
  let step = 0;
  for (; value >= 999.5 && step < units.length - 1; step++) value /= 1000;
  return `${Number(value.toPrecision(3))} ${units[step] ?? ""}`;
}

export const bytes = (value: number) => scaled(value, ["B", "kB", "MB", "GB", "TB", "PB"]);
export const bitRate = (value: number) => scaled(value, ["bit/s", "kbit/s", "Mbit/s", "Gbit/s"]);
export const count = (value: number) => value.toLocaleString("en-US", { maximumFractionDigits: 1 });

/** The gateway's prices name no currency. A single call may cost a millionth of its unit. */
export function money(value: number): string {
  const isTiny = value > 0 && value < 0.01;
  const digits = isTiny
    ? { maximumSignificantDigits: 3 }
    : { minimumFractionDigits: 2, maximumFractionDigits: 4 };
  return value.toLocaleString("en-US", digits);
}

export function counted(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

export function duration(seconds: number): string {
  const whole = Math.max(0, Math.round(seconds));
  const pair = (size: number, unit: string, minor: number, minorUnit: string) => {
    const rest = Math.floor((whole % size) / minor);
    return `${Math.floor(whole / size)} ${unit}${rest ? ` ${rest} ${minorUnit}` : ""}`;
  };
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return pair(60, "min", 1, "s");
  return whole < 86400 ? pair(3600, "h", 60, "min") : pair(86400, "d", 3600, "h");
}

/** Milliseconds since 1970. An event's zone has no colon, which not every browser reads. */
export const parseTimestamp = (time: string) => Date.parse(time.replace(/\+0000$/, "Z"));
export const timeOfDay = (at: number) => new Date(at).toISOString().slice(11, 19);
export const day = (at: number) => new Date(at).toISOString().slice(0, 10);

export function endpoint(host: string | null | undefined, port?: number | null): string {
  if (!host) return "";
  if (!port) return host;
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

export const words = (name: string) => name.replace(/[_.]/g, " ");
export const capitalize = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** One that begins with a name or an id keeps its letters. */
export function sentence(text: string): string {
  return (/^[a-z]+ /.test(text) ? capitalize(text) : text) + (/[.?!]$/.test(text) ? "" : ".");
}

/** The lines of what a person typed, without the empty ones. */
export const linesOf = (text: string) => text.replaceAll("\t", " ").split(/\s*\n\s*/);
export const oneLine = (text: string) => linesOf(text).join(" ");

export const json = (value: unknown) => JSON.stringify(value, null, 2);
