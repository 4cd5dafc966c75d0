const units = [
  ["y", 365 * 86_400_000],
  ["w", 7 * 86_400_000],
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
  ["ms", 1],
] as const;

const term = /(\d+(?:\.\d+)?)\s*(ms|[ywdhms])\s*/g;

/** Reads a duration such as 1h30m as milliseconds. It returns undefined for anything else, and for zero. */
export function parseDuration(text = ""): number | undefined {
  const tidy = text.trim();
  if (tidy.replace(term, "") !== "") return undefined;
  let total = 0;
  for (const [, amount, unit] of tidy.matchAll(term)) {
    total += Number(amount) * (units.find(([name]) => name === unit)?.[1] ?? 0);
  }
  return total >= 1 ? Math.round(total) : undefined;
}

/** Writes milliseconds as PromQL does, in days at most. */
export function formatDuration(ms: number): string {
  let text = "";
  for (const [name, size] of units.slice(2)) {
    if (ms >= size) text += `${Math.floor(ms / size)}${name}`;
    ms %= size;
  }
  return text || "0s";
}
