import { useMemo, useState } from "preact/hooks";
import type { Metadata } from "../../api/prometheus";
import { useApi } from "../../api/useApi";
import { Badge } from "../../components/Badge";
import { Card } from "../../components/Card";
import { DataTable, type Column } from "../../components/DataTable";
import { Empty } from "../../components/Empty";
import { formatCount } from "../../lib/format";
import { linkWith } from "../../lib/route";
import { prefixOf, suggestQuery, topPrefixes } from "./suggest";
import "./MetricList.css";

export function MetricList({ title, names }: { title: string; names: string[] }) {
  const [filter, setFilter] = useState("");
  const [prefix, setPrefix] = useState<string>();
  const metadata = useApi<Metadata>({ path: "metadata", query: { limit_per_metric: 1 } }).data;
  const prefixes = useMemo(() => topPrefixes(names), [names]);
  const words = filter.toLowerCase().split(/\s+/);
  const matches = names.filter(
    (name) => (!prefix || prefixOf(name) === prefix) && words.every((word) => name.toLowerCase().includes(word)),
  );

  // The parts of a classic histogram or a summary are described under their common name.
  const about = (name: string) => (metadata?.[name] ?? metadata?.[name.replace(/_(bucket|count|sum)$/, "")])?.[0];
  const columns: Column<string>[] = [
    {
      name: "Name",
      cell: (name) => (
        <a href={linkWith({ q: suggestQuery(name, metadata?.[name]?.[0]?.type) })}>
          <code>
            <span class="muted">{prefixOf(name)}</span>
            {name.slice(prefixOf(name).length)}
          </code>
        </a>
      ),
    },
    { name: "Type", cell: (name) => <Type type={about(name)?.type} /> },
    { name: "Help", kind: "wide", cell: (name) => <span class="muted">{about(name)?.help}</span> },
  ];

  return (
    <Card
      title={title}
      note="choose one to draw it"
      actions={
        <input
          class="field"
          type="search"
          aria-label="Filter metrics"
          placeholder={`Filter ${formatCount(names.length)} names`}
          value={filter}
          onInput={(e) => setFilter(e.currentTarget.value)}
        />
      }
    >
      {prefixes.length > 1 && (
        <div class="row prefixes" role="group" aria-label="Prefix">
          {prefixes.map(([name, count]) => (
            <button
              key={name}
              type="button"
              aria-pressed={name === prefix}
              onClick={() => setPrefix(name === prefix ? undefined : name)}
            >
              <code>{name}</code> <span class="muted">{formatCount(count)}</span>
            </button>
          ))}
        </div>
      )}
      {matches.length > 0 ? (
        <DataTable
          columns={matches.some(about) ? columns : columns.slice(0, 1)}
          rows={matches}
          rowKey={(name) => name}
          pageSize={15}
        />
      ) : (
        <Empty title="No metric has such a name">Try fewer or shorter words.</Empty>
      )}
    </Card>
  );
}

function Type({ type }: { type?: string }) {
  return type ? <Badge tone={type === "gauge" ? "good" : type === "counter" ? "info" : "plain"}>{type}</Badge> : null;
}
