import type { Region } from "../../api/admin";
import { Badge } from "../../components/Badge";
import { Card } from "../../components/Card";
import { DataTable, numbers, type Column } from "../../components/DataTable";
import { countOf, formatBytes, formatRate } from "../../lib/format";
import { formatSpan } from "../../lib/regions";
import { link } from "../../lib/route";

const columns: Column<Region>[] = [
  { name: "Region", cell: ({ id }) => `#${id}` },
  {
    name: "Salts",
    cell: ({ span }) => (
      <a class="link" href={link("rows", { salts: formatSpan(span) })} title="Browse its rows">
        <code>{formatSpan(span)}</code>
      </a>
    ),
  },
  { name: "State", cell: ({ state }) => <Badge tone={state === "serving" ? "good" : "warn"}>{state}</Badge> },
  numbers("Series", (region) => region.series),
  numbers("Writes", (region) => region.writeRate, formatRate),
  numbers("Reads", (region) => region.readRate, formatRate),
  numbers("Runs", (region) => region.runs),
  numbers("Stored", (region) => region.runBytes, formatBytes),
  numbers("MemStore", (region) => region.memStoreBytes, formatBytes),
];

const server: Column<Region> = { name: "Server", cell: ({ owner }) => owner };

export function RegionTable({ regions, chosen }: { regions: Region[]; chosen: number }) {
  return (
    <Card title={countOf(regions.length, "region")} note="follow a range of salts to browse its rows">
      <DataTable
        columns={regions.some(({ owner }) => owner) ? columns.toSpliced(2, 0, server) : columns}
        rows={regions}
        rowKey={({ id }) => id}
        rowClass={({ id }) => (id === chosen ? "chosen" : undefined)}
      />
    </Card>
  );
}
