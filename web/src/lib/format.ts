const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const formatCount = (n: number) => whole.format(n);

export const countOf = (n: number, one: string, many = `${one}s`) => `${formatCount(n)} ${n === 1 ? one : many}`;

export const formatChange = (n: number) => (n < 0 ? "−" : "+") + formatCount(Math.abs(n));

/** Only none is 0%, and only all is 100%. */
export function formatPercent(share: number): string {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.99 && share < 1) return ">99%";
  return `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
}

const prefixes = ["", "k", "M", "G", "T", "P", "E"];

/** Rounds a value, and gives a large one an SI prefix: 1.23M. It stops short of E, which would read as an exponent. */
export function formatCompact(value: number, digits = 3): string {
  if (Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return value > 0 ? "+Inf" : "-Inf";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  // The largest floats round up to infinity.
  if (size === Infinity) return value.toExponential(digits - 1);
  if (size >= 1e18 || (size < 1e-4 && size > 0)) return rounded.toExponential();
  const power = size < 1000 ? 0 : Math.floor(Math.log10(size) / 3);
  return `${Number((rounded / 1000 ** power).toPrecision(digits))}${prefixes[power] ?? ""}`;
}

/** A series that is scraped each minute is not idle. A moving average never quite returns to 0, though. */
export function formatRate(perSecond: number): string {
  return perSecond >= 0.001 && perSecond < 0.1 ? "<0.1/s" : `${formatCompact(Math.round(perSecond * 10) / 10)}/s`;
}

export function formatBytes(bytes: number): string {
  let power = 0;
  for (; bytes >= 999.5 && power < prefixes.length - 1; power++) bytes /= 1024;
  return `${threeDigits.format(bytes)} ${power > 0 ? `${prefixes[power]?.toUpperCase() ?? ""}i` : ""}B`;
}

export function formatSeconds(seconds: number): string {
  if (seconds < 0.0009995) return `${formatCount(seconds * 1e6)} µs`;
  return seconds < 0.9995 ? `${threeDigits.format(seconds * 1000)} ms` : `${threeDigits.format(seconds)} s`;
}

const pad = (n: number, width = 2) => String(n).padStart(width, "0");

export function formatClock(time: number | string): string {
  const date = new Date(time);
  return `${pad(date.getHours())}:${pad(date.getMinutes())}:${pad(date.getSeconds())}`;
}

/** Writes a time in the browser's zone, to the second. */
export function formatTime(time: number | string): string {
  const date = new Date(time);
  return `${pad(date.getFullYear(), 4)}-${pad(date.getMonth() + 1)}-${pad(date.getDate())} ${formatClock(time)}`;
}

export const formatExactTime = (ms: number) => `${formatTime(ms)}.${pad(new Date(ms).getMilliseconds(), 3)}`;

const offsets = new Intl.DateTimeFormat("en", { timeZoneName: "longOffset" });

/** Names the browser's zone as it is at a time: UTC+05:30. */
export function formatZone(ms: number): string {
  const offset = offsets.formatToParts(ms).find(({ type }) => type === "timeZoneName")?.value ?? "";
  return offset.replace("GMT", "UTC").replace("+00:00", "");
}

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

export function formatAgo(time: string, now: number): string {
  const seconds = Math.max(1, (now - Date.parse(time)) / 1000);
  if (seconds < 60) return relative.format(-Math.floor(seconds), "second");
  if (seconds < 3600) return relative.format(-Math.floor(seconds / 60), "minute");
  if (seconds < 86_400) return relative.format(-Math.floor(seconds / 3600), "hour");
  return relative.format(-Math.floor(seconds / 86_400), "day");
}
