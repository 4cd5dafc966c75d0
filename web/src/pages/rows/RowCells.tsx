import { useMemo } from "preact/hooks";
import type { Row, RowPage } from "../../api/rows";
import { useApi } from "../../api/useApi";
import { Card } from "../../components/Card";
import { DataTable, type Column } from "../../components/DataTable";
import { Loaded } from "../../components/Loaded";
import { countOf, formatExactTime, formatZone } from "../../lib/format";
import { selector } from "../../lib/labels";
import { link } from "../../lib/route";
import { windowParams } from "../explore/view";
import { cellsOf, type Cell } from "./cells";

const day = 86_400_000;
const mostVersions = 100;

const columns: Column<Cell>[] = [
  { name: "Time", cell: ({ time }) => <code class="muted">{formatExactTime(time)}</code> },
  { name: "Value", cell: ({ value }) => <code>{value}</code> },
  {
    name: "Overwritten",
    kind: "wide",
    order: ({ earlier }) => earlier.length,
    cell: ({ earlier }) =>
      earlier.map((value, i) => (
        <del key={i} class="version">
          <code>{value}</code>
        </del>
      )),
  },
];

export function RowCells({ row: { labels, family, baseTime } }: { row: Row }) {
  const json = { labels, family, minTime: baseTime, maxTime: baseTime + day - 1, all: true, versions: mostVersions };
  const { data, error, dataUpdatedAt } = useApi<RowPage>({ path: "rows/get", json });
  const cells = useMemo(() => data?.rows.flatMap(cellsOf), [data]);
  return (
    <Loaded query={{ data: cells, error }}>
      {(all) => (
        <Card
          title={countOf(all.length, "cell")}
          note={`newest first, in your time zone (${formatZone(dataUpdatedAt)} today)`}
          actions={
            family === "SAMPLES" && (
              <a
                class="link"
                href={link("explore", {
                  q: selector(labels),
                  ...windowParams(baseTime, baseTime + day, dataUpdatedAt),
                })}
              >
                Draw this day
              </a>
            )
          }
        >
          <DataTable columns={columns} rows={all} rowKey={({ time }) => time} pageSize={10} />
        </Card>
      )}
    </Loaded>
  );
}
