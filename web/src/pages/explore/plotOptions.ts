import uPlot from "uplot";
import { formatCompact } from "../../lib/format";
import { largest } from "../../lib/math";
import { loneIndexes, type Line } from "./lines";

// Past this many lines each is one device pixel wide, which a canvas draws many times faster, and none is dimmed.
const mostRichLines = 40;
const mostFilledLines = 3;
const font = '11.5px "Inter Variable", system-ui, sans-serif';

// For each least distance between ticks: the label, and what is added when the year, month, day, hour or minute changes.
const timeLabels = [
  [365 * 86_400, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * 86_400, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [86_400, "{MMM} {D}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{MMM} {D}", null, "\n{MMM} {D}", null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", "\n{MMM} {D}", null, "\n{MMM} {D}", null, null, null, 1],
  [0.001, ":{ss}.{fff}", "\n{HH}:{mm}", null, null, null, "\n{HH}:{mm}", null, 1],
];

/** Writes an axis' ticks with the fewest digits that keep each one exact. */
export function tickLabels(ticks: number[]): string[] {
  const [first = 0, second = first] = ticks;
  const isExact = (digits: number) =>
    ticks.every((tick) => Math.abs(Number(tick.toPrecision(digits)) - tick) <= (second - first) / 100);
  let digits = 3;
  while (digits < 16 && !isExact(digits)) digits++;
  return ticks.map((tick) => formatCompact(tick, digits));
}

function fadingFill(color: string): uPlot.Series.Fill {
  return ({ ctx, bbox }) => {
    const gradient = ctx.createLinearGradient(0, bbox.top, 0, bbox.top + bbox.height);
    gradient.addColorStop(0, `${color}38`);
    gradient.addColorStop(1, `${color}00`);
    return gradient;
  };
}

/** The host's text and border colours are those of the axes and the grid. */
export function plotOptions(lines: Line[], host: HTMLElement): uPlot.Options {
  const { color, borderColor } = getComputedStyle(host);
  const axis = { font, stroke: color, grid: { stroke: borderColor, width: 1 }, ticks: { show: false } };
  const isRich = lines.length <= mostRichLines;
  return {
    width: host.clientWidth,
    height: host.clientHeight,
    padding: [10, 18, 0, 0],
    legend: { show: false },
    focus: { alpha: isRich ? 0.3 : 1 },
    cursor: { y: false, focus: { prox: 40 }, points: { one: true, size: 8 }, drag: { dist: 6 } },
    axes: [
      { ...axis, values: timeLabels, space: 90, size: 40 },
      {
        ...axis,
        space: 44,
        values: (_, ticks) => tickLabels(ticks),
        size: (_, labels: string[] | null) => 22 + 7 * largest(labels?.map((label) => label.length) ?? []),
      },
    ],
    series: [
      {},
      ...lines.map((line) => {
        const lone = loneIndexes(line.values);
        return {
          stroke: line.color,
          width: isRich ? 1.5 : 1 / uPlot.pxRatio,
          fill: lines.length <= mostFilledLines ? fadingFill(line.color) : undefined,
          points: { show: false, filter: lone.length > 0 ? lone : null, size: 4, fill: line.color },
        };
      }),
    ],
  };
}
