import type { Labels, RangeSeries } from "../../api/prometheus";
import { selector } from "../../lib/labels";
import { parseValue } from "../../lib/math";
import type { Grid } from "./view";

/** A series, ready to be drawn. Its figures take in the infinities, and are undefined if it has no floats. */
export interface Line {
  key: string;
  labels: Labels;
  color: string;
  /** One for each time of the grid; null where there is nothing to draw. */
  values: (number | null)[];
  /** Some of its floats are NaN or infinite. */
  hasNonFinite: boolean;
  min?: number;
  max?: number;
  last?: number;
}

// Of middling lightness, so that they serve both themes.
const palette = "#f0567f #17b0b0 #8570f2 #f0a020 #3b8ef0 #4cb85c #f2763b #c75fd9 #9bad2b #58bde8 #b5825a #7f8aa8".split(
  " ",
);

/** In seconds, as uPlot takes them. */
export const timesOf = ({ start, end, step }: Grid) =>
  Array.from({ length: (end - start) / step + 1 }, (_, i) => (start + i * step) / 1000);

export function toLines(series: RangeSeries[], { start, end, step }: Grid): Line[] {
  return series.map(({ metric, values: samples = [] }, index) => {
    const values = new Array<number | null>((end - start) / step + 1).fill(null);
    let [min, max, last, hasNonFinite] = [NaN, NaN, NaN, false];
    for (const sample of samples) {
      const value = (last = parseValue(sample[1]));
      if (Number.isFinite(value)) values[Math.round((sample[0] * 1000 - start) / step)] = value;
      else hasNonFinite = true;
      if (Number.isNaN(value)) continue;
      if (!(value >= min)) min = value;
      if (!(value <= max)) max = value;
    }
    const color = palette[index % palette.length] ?? "";
    return {
      key: selector(metric),
      labels: metric,
      color,
      values,
      hasNonFinite,
      ...(samples.length > 0 && { min, max, last }),
    };
  });
}

/** Returns the unit in which to draw some lines: 1, unless their values are beyond those for which uPlot has an axis. */
export function unitOf(lines: Line[]): number {
  let size = 0;
  for (const { values } of lines) for (const value of values) size = Math.max(size, Math.abs(value ?? 0));
  if (size === 0 || (size > 1e-12 && size < 1e18)) return 1;
  return Number(`1e${Math.max(Math.floor(Math.log10(size)), -323)}`);
}

/** Returns the indexes of the values that have no neighbour, and so are on no line. */
export function loneIndexes(values: Line["values"]): number[] {
  const lone = [];
  for (let i = 0; i < values.length; i++) {
    if (values[i] !== null && (values[i - 1] ?? values[i + 1] ?? null) === null) lone.push(i);
  }
  return lone;
}

/** Returns a window around all values, if they fill less than a tenth of the grid. */
export function sliverOf(lines: Line[], { start, end, step }: Grid) {
  const isValue = (value: number | null) => value !== null;
  const drawn = lines.map(({ values }) => values).filter((values) => values.some(isValue));
  const first = Math.min(...drawn.map((values) => values.findIndex(isValue)));
  const last = Math.max(...drawn.map((values) => values.findLastIndex(isValue)));
  const sliver = { start: start + (first - 1) * step, end: start + (last + 1) * step };
  return drawn.length > 0 && sliver.end - sliver.start < (end - start) / 10 ? sliver : undefined;
}
