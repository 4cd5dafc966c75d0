import type { QueryInfo } from "../../api/prometheus";
import { Badge, type Tone } from "../../components/Badge";
import { numbers, type Column } from "../../components/DataTable";
import { formatDuration } from "../../lib/duration";
import { formatAgo, formatBytes, formatSeconds, formatTime } from "../../lib/format";
import { link } from "../../lib/route";

const longestText = 400;

const tones: Partial<Record<string, Tone>> = {
  queued: "warn",
  running: "info",
  sending: "info",
  ok: "good",
  canceled: "plain",
};

export const queryColumns = (now: number): Column<QueryInfo>[] => [
  { name: "Query", kind: "wide", cell: (info) => <QueryText info={info} /> },
  { name: "State", cell: ({ state }) => <Badge tone={tones[state] ?? "bad"}>{state.replaceAll("_", " ")}</Badge> },
  { name: "Client", isMinor: true, cell: ({ client }) => <span class="muted">{client}</span> },
  {
    name: "Began",
    isMinor: true,
    cell: ({ arrived }) => <span title={formatTime(arrived)}>{formatAgo(arrived, now)}</span>,
  },
  numbers("Time", ({ seconds }) => seconds, formatSeconds),
  { ...numbers("Peak memory", ({ peakBytes }) => peakBytes, formatBytes), isMinor: true },
];

function QueryText({ info: { kind, query, start, end, stepSeconds } }: { info: QueryInfo }) {
  const range = stepSeconds && start && end ? formatDuration(Date.parse(end) - Date.parse(start)) : undefined;
  const step = stepSeconds ? formatDuration(Math.round(stepSeconds * 1000)) : undefined;
  const text = <code>{query.length > longestText ? `${query.slice(0, longestText)}…` : query || "all series"}</code>;
  const isPromQL = kind === "query" || kind === "query_range";
  return (
    <>
      {isPromQL ? (
        <a href={link("explore", { q: query, range, end, step, view: range ? "" : "table" })} title="Run it in Explore">
          {text}
        </a>
      ) : (
        text
      )}
      <p class="muted">
        {kind}
        {range && step && `, ${range} in steps of ${step}`}
      </p>
    </>
  );
}
