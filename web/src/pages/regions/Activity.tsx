import { ArrowDownToLine, ArrowRightLeft, Combine, Split } from "lucide-preact";
import type { RegionEvent } from "../../api/admin";
import { useSession } from "../../api/session";
import { useApi } from "../../api/useApi";
import { Card } from "../../components/Card";
import { Empty } from "../../components/Empty";
import { Loaded } from "../../components/Loaded";
import { formatAgo, formatTime } from "../../lib/format";

const kinds = {
  split: { icon: Split, verb: "split" },
  move: { icon: ArrowRightLeft, verb: "moved" },
  flush: { icon: ArrowDownToLine, verb: "flushed" },
  compaction: { icon: Combine, verb: "compacted" },
};

export function Activity() {
  const { table } = useSession();
  const query = useApi<RegionEvent[]>({ path: "admin/activity" }, { refetchInterval: 5000 });
  const events = query.data?.filter((event) => event.table === table.name);
  return (
    <Card title="Activity">
      <Loaded query={{ data: events, error: query.error }}>
        {(data) =>
          data.length === 0 ? (
            <Empty title="All is quiet">Splits, moves, flushes and compactions will be listed here.</Empty>
          ) : (
            <ol class="events" tabIndex={0} aria-label="Events">
              {data.map((event, i) => (
                <Entry key={i} event={event} now={query.dataUpdatedAt} />
              ))}
            </ol>
          )
        }
      </Loaded>
    </Card>
  );
}

function Entry({ event, now }: { event: RegionEvent; now: number }) {
  const { icon: Icon, verb } = kinds[event.kind];
  return (
    <li class={event.kind}>
      <Icon size={15} />
      <div>
        Region {event.region} {verb}
        <p class="muted">{[event.detail, event.server].filter(Boolean).join(" · ")}</p>
      </div>
      <time class="muted" dateTime={event.time} title={formatTime(event.time)}>
        {formatAgo(event.time, now)}
      </time>
    </li>
  );
}
