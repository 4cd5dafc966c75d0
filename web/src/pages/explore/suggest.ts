import { selector } from "../../lib/labels";

/** Returns the query with which one would first look at a metric. */
export function suggestQuery(name: string, type?: string): string {
  const series = selector({ __name__: name });
  if (name.endsWith("_bucket") || type === "histogram") {
    return `histogram_quantile(0.9, sum by (le) (rate(${series}[5m])))`;
  }
  const isCounter = type === undefined ? /_(total|count|sum)$/.test(name) : type === "counter";
  return isCounter ? `rate(${series}[5m])` : series;
}

/** The first word of a name, which by custom says what exports it. */
export const prefixOf = (name: string) => /^[^_.:]+[_.:]/.exec(name)?.[0] ?? "";

const mostPrefixes = 12;

/** Returns the commonest prefixes, each with its number of names. */
export function topPrefixes(names: string[]): [string, number][] {
  const counts = new Map<string, number>();
  for (const prefix of names.map(prefixOf)) if (prefix) counts.set(prefix, (counts.get(prefix) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a).slice(0, mostPrefixes);
}
