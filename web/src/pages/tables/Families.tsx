import { familyNames, type Family, type Table } from "../../api/admin";
import { Card } from "../../components/Card";
import { DataTable, type Column } from "../../components/DataTable";

const onOff = (isOn?: boolean) => (isOn ? "on" : <span class="muted">off</span>);

const columns: Column<Family & { name: string }>[] = [
  { name: "Family", cell: ({ name }) => <code>{name}</code> },
  { name: "TTL", cell: ({ ttl }) => ttl ?? <span class="muted">the table's</span> },
  { name: "Compression", cell: ({ compression }) => compression },
  { name: "Bloom filter", cell: ({ noBloom }) => onOff(!noBloom) },
  { name: "In memory", cell: ({ inMemory }) => onOff(inMemory) },
  { name: "Versions", kind: "number", cell: ({ versions }) => versions },
];

export function Families({ table }: { table: Table }) {
  const families = familyNames.map((name) => ({ name, ...table.schema[name] }));
  return (
    <Card title="Column families" note={table.name}>
      <DataTable columns={columns} rows={families} rowKey={({ name }) => name} />
    </Card>
  );
}
