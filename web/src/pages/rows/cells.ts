import type { Cells, Row } from "../../api/rows";
import { selector } from "../../lib/labels";

export interface Cell {
  time: number;
  value: string;
  /** What it overwrote, in the server's order. */
  earlier: string[];
}

function valueAt(cells: Cells, i: number): string {
  const value = cells.values?.[i] ?? "";
  const number = Object.is(value, -0) ? "-0" : String(value);
  switch (cells.kinds?.[i] ?? "FLOAT") {
    case "FLOAT":
      return number;
    case "INT":
      return cells.ints?.[i] ?? number;
    case "HISTOGRAM":
    case "FLOAT_HISTOGRAM": {
      const { count, floatCount } = cells.histograms?.[i] ?? {};
      return `histogram: count ${count ?? floatCount ?? 0}, sum ${number}`;
    }
    case "STALE":
      return "stale marker";
    case "EXEMPLAR":
      return `${number} ${selector(cells.exemplars?.[i]?.labels ?? {})}`;
    case "NOTE":
      return cells.texts?.[i] ?? "";
  }
}

/** Returns a row's cells, newest first, each with its versions. */
export function cellsOf({ cells, overwritten }: Row): Cell[] {
  const byTime = new Map<number, Cell>();
  cells?.times.forEach((time, i) => byTime.set(time, { time, value: valueAt(cells, i), earlier: [] }));
  overwritten?.times.forEach((time, i) => byTime.get(time)?.earlier.push(valueAt(overwritten, i)));
  return [...byTime.values()].sort((a, b) => b.time - a.time);
}
