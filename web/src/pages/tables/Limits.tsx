import type { Amounts, Table } from "../../api/admin";
import { Card } from "../../components/Card";
import { DataTable, type Column } from "../../components/DataTable";
import { Meter } from "../../components/Meter";
import { formatBytes, formatCount } from "../../lib/format";

interface Kind {
  key: keyof Amounts;
  name: string;
  format: (amount: number) => string;
}

const kinds: Kind[] = [
  { key: "activeSeries", name: "Active series", format: formatCount },
  { key: "newSeriesPerMinute", name: "New series a minute", format: formatCount },
  { key: "samplesPerSecond", name: "Samples a second", format: formatCount },
  { key: "queryMemoryBytes", name: "Query memory on this server", format: formatBytes },
  { key: "queryConcurrency", name: "Queries on this server", format: formatCount },
];

function colorFor(fraction: number): string {
  if (fraction >= 1) return "var(--bad)";
  return fraction >= 0.8 ? "var(--warn)" : "var(--teal)";
}

export function Limits({ table: { name, schema, usage } }: { table: Table }) {
  const columns: Column<Kind>[] = [
    { name: "Resource", cell: (kind) => kind.name },
    {
      name: "Share of the limit",
      kind: "wide",
      isMinor: true,
      cell: ({ key }) => {
        const fraction = (usage?.[key] ?? NaN) / (schema.limits?.[key] ?? NaN);
        return Number.isFinite(fraction) && <Meter fraction={fraction} color={colorFor(fraction)} />;
      },
    },
    { name: "In use", kind: "number", cell: ({ key, format }) => (usage ? format(usage[key]) : "unknown") },
    {
      name: "Limit",
      kind: "number",
      cell: ({ key, format }) => {
        const limit = schema.limits?.[key];
        return limit ? format(limit) : <span class="muted">none</span>;
      },
    },
  ];
  return (
    <Card title="Limits" note={name}>
      <DataTable columns={columns} rows={kinds} rowKey={({ key }) => key} />
    </Card>
  );
}
