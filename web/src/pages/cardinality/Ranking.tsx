import type { Count } from "../../api/prometheus";
import { Card } from "../../components/Card";
import { DataTable, numbers, type Column } from "../../components/DataTable";
import { Empty } from "../../components/Empty";
import { formatChange } from "../../lib/format";
import { cssPercent, share } from "../../lib/math";
import { linkWith } from "../../lib/route";
import "./Ranking.css";

interface Props {
  title: string;
  note?: string;
  of: string;
  unit: string;
  color?: string;
  /** Largest first. */
  counts: Count[];
  /** A name's earlier count, or NaN if that is not known. */
  before?: (name: string) => number;
  /** The selector of a name's series. */
  narrow: (name: string) => string;
  ifEmpty?: string;
}

export function Ranking({ title, note, of, unit, color = "var(--accent)", counts, before, narrow, ifEmpty }: Props) {
  const columns: Column<Count>[] = [
    {
      name: of,
      kind: "wide",
      cell: ({ name, value }) => (
        <a
          class="ranked"
          href={linkWith({ match: narrow(name) })}
          title="Look only at these series"
          style={{ "--color": color, "--level": cssPercent(share(value, counts[0]?.value ?? 0)) }}
        >
          <code>{name}</code>
        </a>
      ),
    },
    numbers(unit, ({ value }) => value),
  ];
  if (before) {
    const change = ({ name, value }: Count) => value - before(name);
    columns.push({ name: "Change", kind: "number", order: change, cell: (count) => <Change by={change(count)} /> });
  }
  return (
    <Card title={title} note={note}>
      {counts.length > 0 ? (
        <DataTable columns={columns} rows={counts} rowKey={({ name }) => name} pageSize={10} />
      ) : (
        <Empty title={ifEmpty ?? "None"} />
      )}
    </Card>
  );
}

function Change({ by }: { by: number }) {
  if (Number.isNaN(by)) return <span class="muted">unknown</span>;
  return by === 0 ? <span class="muted">0</span> : <span class={by > 0 ? "grown" : "shrunk"}>{formatChange(by)}</span>;
}
