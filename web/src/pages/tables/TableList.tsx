import type { Region, Table } from "../../api/admin";
import { useSession, type TableRights } from "../../api/session";
import { Badge } from "../../components/Badge";
import { Card } from "../../components/Card";
import { DataTable, numbers, type Column } from "../../components/DataTable";
import { countOf, formatBytes, formatCount, formatRate } from "../../lib/format";
import { isServing, total } from "../../lib/regions";
import { linkWith } from "../../lib/route";

function grantOf({ read, write, admin }: TableRights): string {
  if (admin) return "admin";
  return [read && "read", write && "write"].filter(Boolean).join(" and ");
}

export function TableList({ described }: { described: Table[] }) {
  const { identity, table: chosen } = useSession();
  const regionsOf = new Map(described.map(({ name, regions }) => [name, regions]));

  function usage(name: string, sum: (regions: Region[]) => number, format = formatCount) {
    const value = (table: TableRights) => {
      const regions = regionsOf.get(table.name);
      return regions?.every(isServing) ? sum(regions) : NaN;
    };
    return numbers(name, value, format);
  }

  const columns: Column<TableRights>[] = [
    {
      name: "Table",
      cell: ({ name }) => (
        <a class="link" href={linkWith({ table: name })}>
          {name}
        </a>
      ),
    },
    { name: "Your grant", isMinor: true, cell: (table) => <Badge>{grantOf(table)}</Badge> },
    usage("Regions", (regions) => regions.length),
    usage("Series", (regions) => total(regions, "series")),
    usage("Writes", (regions) => total(regions, "writeRate"), formatRate),
    usage("Reads", (regions) => total(regions, "readRate"), formatRate),
    usage("Stored", (regions) => total(regions, "runBytes"), formatBytes),
    usage("In memory", (regions) => total(regions, "memStoreBytes") + total(regions, "indexBytes"), formatBytes),
  ];

  return (
    <Card title={countOf(identity.tables.length, "table")}>
      <DataTable
        columns={columns}
        rows={identity.tables}
        rowKey={({ name }) => name}
        rowClass={({ name }) => (name === chosen.name ? "chosen" : undefined)}
        pageSize={12}
      />
    </Card>
  );
}
