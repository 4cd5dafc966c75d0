import { formatCompact } from "../../lib/format";

// For each least distance between ticks: the label, and what is added when the year, month, day, hour or minute changes.
export const timeLabels = [
  [365 * 86_400, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * 86_400, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [86_400, "{MMM} {D}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{MMM} {D}", null, "\n{MMM} {D}", null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", "\n{MMM} {D}", null, "\n{MMM} {D}", null, null, null, 1],
  [0.001, ":{ss}.{fff}", "\n{HH}:{mm}", null, null, null, "\n{HH}:{mm}", null, 1],
];

/** Writes an axis' ticks with the fewest digits that keep each one exact. They count in a unit, which is a power of ten. */
export function tickLabels(ticks: number[], unit = 1): string[] {
  const [first = 0, second = first] = ticks;
  const isExact = (digits: number) =>
    ticks.every((tick) => Math.abs(Number(tick.toPrecision(digits)) - tick) <= (second - first) / 100);
  let digits = 3;
  while (digits < 16 && !isExact(digits)) digits++;
  return ticks.map((tick) => (Number.isFinite(tick * unit) ? formatCompact(tick * unit, digits) : ""));
}
