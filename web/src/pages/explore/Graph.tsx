import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { SeriesName } from "../../components/SeriesName";
import { countOf, formatExactTime, formatTime } from "../../lib/format";
import { ThemeContext } from "../../lib/theme";
import { useLatest } from "../../lib/useLatest";
import { FitButton } from "./FitButton";
import { timesOf, unitOf, type Line } from "./lines";
import { plotOptions } from "./plotOptions";
import type { Grid } from "./view";
import "./Graph.css";

interface Props {
  grid: Grid;
  lines: Line[];
  onSelect: (start: number, end: number) => void;
  onZoomOut: () => void;
}

/** The point nearest to the pointer. */
interface Hover {
  line: Line;
  index: number;
  place: { left?: string; right?: string; top: string };
}

export function Graph({ grid, lines, onSelect, onZoomOut }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const theme = useContext(ThemeContext);
  const select = useLatest(onSelect);
  const [hover, setHover] = useState<Hover>();
  const formatStep = grid.step % 1000 === 0 ? formatTime : formatExactTime;

  useLayoutEffect(() => {
    const element = host.current;
    if (!element) return undefined;
    let nearest: Line | undefined;
    const hooks: uPlot.Hooks.Arrays = {
      setSeries: [(_, index) => (nearest = lines[(index ?? 0) - 1])],
      setCursor: [(plot) => setHover(nearest && hoverOver(plot, nearest))],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          if (width > 0) select.current(plot.posToVal(left, "x") * 1000, plot.posToVal(left + width, "x") * 1000);
        },
      ],
      destroy: [() => setHover(undefined)],
    };
    const unit = unitOf(lines);
    const inUnit = ({ values }: Line) => (unit === 1 ? values : values.map((value) => value && value / unit));
    const data: uPlot.AlignedData = [timesOf(grid), ...lines.map(inUnit)];
    const plot = new uPlot({ ...plotOptions(lines, unit, element), hooks }, data, element);
    const resizes = new ResizeObserver(() => {
      const { clientWidth: width, clientHeight: height } = element;
      if (width !== plot.width || height !== plot.height) plot.setSize({ width, height });
    });
    resizes.observe(element);
    return () => {
      resizes.disconnect();
      plot.destroy();
    };
  }, [grid, lines, theme, select]);

  return (
    <div class="card graph">
      <div
        ref={host}
        class="plot"
        role="img"
        aria-label={`Graph of ${countOf(lines.length, "series", "series")}`}
        onDblClick={onZoomOut}
      />
      <FitButton grid={grid} lines={lines} onSelect={onSelect} />
      {hover && (
        <div class="graph-tip" role="tooltip" style={hover.place}>
          <div class="row">
            <span class="swatch" style={{ background: hover.line.color }} />
            <b>{hover.line.values[hover.index]}</b>
            <span class="muted">{formatStep(grid.start + hover.index * grid.step)}</span>
          </div>
          <SeriesName labels={hover.line.labels} />
        </div>
      )}
    </div>
  );
}

function hoverOver({ cursor, over, width }: uPlot, line: Line): Hover | undefined {
  const { idx: index, left = 0, top = 0 } = cursor;
  if (index == null || line.values[index] === null) return undefined;
  const x = over.offsetLeft + left;
  const side = x < width / 2 ? { left: `${x + 24}px` } : { right: `${width - x + 24}px` };
  return { line, index, place: { ...side, top: `${top}px` } };
}
