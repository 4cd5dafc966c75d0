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
