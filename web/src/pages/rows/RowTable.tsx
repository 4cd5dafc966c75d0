import { ChevronDown, ChevronRight } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Row } from "../../api/rows";
import { DataTable, numbers, type Column } from "../../components/DataTable";
import { SeriesName } from "../../components/SeriesName";
import { selector } from "../../lib/labels";
import { RowCells } from "./RowCells";
import "./Rows.css";

// Series may share a row key.
const identify = (row: Row) => row.key + selector(row.labels);

export function RowTable({ rows }: { rows: Row[] }) {
  const [opened, setOpened] = useState<string>();
  const isOpen = (row: Row) => identify(row) === opened;

  const columns: Column<Row>[] = [
    {
      name: "Key: salt, metric, day",
      cell: (row) => (
        <button
          type="button"
          class="row-key"
          aria-expanded={isOpen(row)}
          onClick={() => setOpened(isOpen(row) ? undefined : identify(row))}
        >
          {isOpen(row) ? <ChevronDown size={14} /> : <ChevronRight size={14} />}
          <code class="salt">{row.key.slice(0, 4)}</code>
          <code class="metric">{row.key.slice(4, 12)}</code>
          <code class="day">{row.key.slice(12)}</code>
        </button>
      ),
    },
    { name: "Series", kind: "wide", cell: ({ labels }) => <SeriesName labels={labels} /> },
    { name: "Day (UTC)", cell: ({ baseTime }) => utcDay(baseTime) },
    { name: "Region", isMinor: true, kind: "number", cell: ({ region }) => `#${region}` },
    numbers("Cells", ({ size }) => size),
  ];

  return (
    <DataTable
      columns={columns}
      rows={rows}
      rowKey={identify}
      rowClass={(row) => (isOpen(row) ? "chosen" : undefined)}
      detail={(row) => isOpen(row) && <RowCells row={row} />}
      pageSize={Infinity}
    />
  );
}

/** A note may be kept at a time that no calendar has. */
function utcDay(time: number): string {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? "–" : date.toISOString().slice(0, -"T00:00:00.000Z".length);
}
