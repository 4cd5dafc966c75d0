import { useMemo } from "preact/hooks";
import { Card } from "../../components/Card";
import { DataTable, type Column } from "../../components/DataTable";
import { SeriesName } from "../../components/SeriesName";
import { countOf, formatCompact } from "../../lib/format";
import { commonLabels, withoutLabels } from "../../lib/labels";
import type { Line } from "./lines";

interface Props {
  lines: Line[];
  drawn: Line[];
  /** No keys means all lines. */
  onChoose: (keys: string[]) => void;
}

const figure = (name: string, key: "min" | "max" | "last"): Column<Line> => ({
  name,
  kind: "number",
  cell: ({ [key]: value }) => (value === undefined ? "–" : formatCompact(value, 4)),
  order: (line) => line[key] ?? NaN,
});

export function Legend({ lines, drawn, onChoose }: Props) {
  const common = useMemo(() => commonLabels(lines.map(({ labels }) => labels)), [lines]);
  const chosen = drawn.length < lines.length ? drawn.map(({ key }) => key) : [];

  function choose({ key }: Line, event: MouseEvent) {
    const kept = event.shiftKey || event.ctrlKey || event.metaKey ? chosen : [];
    const isChosen = chosen.includes(key) && (kept.length > 0 || chosen.length === 1);
    onChoose(isChosen ? kept.filter((other) => other !== key) : [...kept, key]);
  }

  const name: Column<Line> = {
    name: "Labels",
    kind: "wide",
    cell: (line) => (
      <button
        type="button"
        class="legend-entry"
        title="Click to show it alone, or Shift-click to add it"
        aria-pressed={chosen.includes(line.key)}
        onClick={(event) => choose(line, event)}
      >
        <span class="swatch" style={{ background: line.color }} />
        <SeriesName labels={withoutLabels(line.labels, common)} />
      </button>
    ),
  };

  return (
    <Card
      title={countOf(lines.length, "series", "series")}
      note={Object.keys(common).length > 0 && <SeriesName labels={common} />}
      actions={
        chosen.length > 0 && (
          <button type="button" class="button quiet" onClick={() => onChoose([])}>
            Show all
          </button>
        )
      }
    >
      <DataTable
        columns={[name, figure("Min", "min"), figure("Max", "max"), figure("Last", "last")]}
        rows={lines}
        rowKey={(line) => line.key}
        rowClass={(line) => (chosen.length > 0 && !chosen.includes(line.key) ? "dimmed" : undefined)}
        pageSize={25}
      />
    </Card>
  );
}
