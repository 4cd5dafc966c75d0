import { useState } from "preact/hooks";
import type { Metadata } from "../../api/prometheus";
import { useApi } from "../../api/useApi";
import { Badge } from "../../components/Badge";
import { Card } from "../../components/Card";
import { DataTable, type Column } from "../../components/DataTable";
import { Empty } from "../../components/Empty";
import { Loaded } from "../../components/Loaded";
import { formatCount } from "../../lib/format";
import { linkWith } from "../../lib/route";
import { Welcome } from "../connect/ConnectPage";
import { suggestQuery } from "./suggest";

const mostMetrics = 50_000;

/** Where Explore starts: the table's metrics, or else how to send some. */
export function MetricBrowser() {
  const names = useApi<string[]>(
    { path: "label/__name__/values", query: { limit: mostMetrics } },
    { refetchInterval: ({ state }) => state.data?.length === 0 && 3000 },
  );
  return <Loaded query={names}>{(data) => (data.length > 0 ? <Metrics names={data} /> : <Welcome />)}</Loaded>;
}

function Metrics({ names }: { names: string[] }) {
  const [filter, setFilter] = useState("");
  const metadata = useApi<Metadata>({ path: "metadata", query: { limit_per_metric: 1 } }).data;
  const words = filter.toLowerCase().split(/\s+/);
  const matches = names.filter((name) => words.every((word) => name.toLowerCase().includes(word)));

  const about = (name: string) => metadata?.[name]?.[0];
  const query = (name: string) => suggestQuery(name, about(name)?.type);
  const columns: Column<string>[] = [
    {
      name: "Name",
      cell: (name) => (
        <a href={linkWith({ q: query(name) })}>
          <code>{name}</code>
        </a>
      ),
    },
    { name: "Type", cell: (name) => about(name) && <Badge>{about(name)?.type ?? ""}</Badge> },
    { name: "Help", kind: "wide", cell: (name) => <span class="muted">{about(name)?.help}</span> },
  ];

  return (
    <Card
      title="Metrics"
      note={`${names.length === mostMetrics ? "the first " : ""}${formatCount(names.length)}; choose one to draw it`}
      actions={
        <input
          class="field"
          type="search"
          aria-label="Filter metrics"
          placeholder="Filter"
          value={filter}
          onInput={(e) => setFilter(e.currentTarget.value)}
        />
      }
    >
      {matches.length > 0 ? (
        <DataTable columns={matches.some(about) ? columns : columns.slice(0, 1)} rows={matches} rowKey={(name) => name} pageSize={25} />
      ) : (
        <Empty title="No metric has such a name">Try fewer or shorter words.</Empty>
      )}
    </Card>
  );
}
