import { DataTable, type Column } from "../../components/DataTable";
import { SeriesName } from "../../components/SeriesName";
import { countOf, formatExactTime } from "../../lib/format";
import { selector } from "../../lib/labels";
import { parseValue } from "../../lib/math";
import type { Reading } from "./readings";

const mostSamples = 100;

/** Values are the server's text, so none is rounded. */
export function ReadingsTable({ readings, time }: { readings: Reading[]; time: number }) {
  const columns: Column<Reading>[] = [
    { name: "Series", kind: "wide", cell: ({ labels }) => <SeriesName labels={labels} /> },
    {
      name: "Value",
      kind: "number",
      order: ({ samples }) => parseValue(samples[0]?.[1]),
      cell: ({ samples }) => (
        <>
          {samples.slice(0, mostSamples).map(([seconds, value]) => (
            <div key={seconds}>
              <code>{value}</code>
              {(samples.length > 1 || seconds !== time / 1000) && (
                <code class="muted"> @ {formatExactTime(Math.round(seconds * 1000))}</code>
              )}
            </div>
          ))}
          {samples.length > mostSamples && (
            <span class="muted">and {countOf(samples.length - mostSamples, "older sample")}</span>
          )}
        </>
      ),
    },
  ];
  return <DataTable columns={columns} rows={readings} rowKey={({ labels }) => selector(labels)} />;
}
