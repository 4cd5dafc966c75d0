import type { Region } from "../../api/admin";
import { Badge } from "../../components/Badge";
import { Card } from "../../components/Card";
import { DataTable, numbers, type Column } from "../../components/DataTable";
import { countOf, formatBytes, formatRate } from "../../lib/format";
import { formatSpan, isServing, type Figure } from "../../lib/regions";
import { link } from "../../lib/route";

const figure = (name: Figure) => (region: Region) => (isServing(region) ? region[name] : NaN);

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
  { name: "State", cell: (region) => <Badge tone={isServing(region) ? "good" : "warn"}>{region.state}</Badge> },
  numbers("Series", figure("series")),
  numbers("Writes", figure("writeRate"), formatRate),
  numbers("Reads", figure("readRate"), formatRate),
  numbers("Runs", figure("runs")),
  numbers("Stored", figure("runBytes"), formatBytes),
  numbers("MemStore", figure("memStoreBytes"), formatBytes),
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
