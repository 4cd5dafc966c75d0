import uPlot from "uplot";
import { largest } from "../../lib/math";
import { loneIndexes, type Line } from "./lines";
import { tickLabels, timeLabels } from "./ticks";

// Past this many lines each is one device pixel wide, which a canvas draws many times faster, and none is dimmed.
const mostRichLines = 40;
const mostFilledLines = 3;
const font = '12px "Inter Variable", system-ui, sans-serif';

function fadingFill(color: string): uPlot.Series.Fill {
  return ({ ctx, bbox }) => {
    const gradient = ctx.createLinearGradient(0, bbox.top, 0, bbox.top + bbox.height);
    gradient.addColorStop(0, `${color}38`);
    gradient.addColorStop(1, `${color}00`);
    return gradient;
  };
}

/** The host's text and border colours are those of the axes and the grid. */
export function plotOptions(lines: Line[], unit: number, host: HTMLElement): uPlot.Options {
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
      { ...axis, values: timeLabels, space: 90, size: 44, gap: 8, lineGap: 1.3 },
      {
        ...axis,
        space: 44,
        gap: 8,
        values: (_, ticks) => tickLabels(ticks, unit),
        size: (_, labels: string[] | null) => 24 + 7 * largest(labels?.map((label) => label.length) ?? []),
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
          points: { show: false, filter: lone.length > 0 ? lone : null, size: 6, fill: line.color },
        };
      }),
    ],
  };
}
