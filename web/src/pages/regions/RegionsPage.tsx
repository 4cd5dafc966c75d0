import type { Region } from "../../api/admin";
import { useSession } from "../../api/session";
import { useApi } from "../../api/useApi";
import { Loaded } from "../../components/Loaded";
import { Notice } from "../../components/Notice";
import { PageHeader } from "../../components/PageHeader";
import { TableStats } from "../../components/TableStats";
import { countOf } from "../../lib/format";
import { isServing } from "../../lib/regions";
import type { Params } from "../../lib/route";
import { Activity } from "./Activity";
import { HeatMap } from "./HeatMap";
import { measureNames, measures } from "./measures";
import { RegionMap } from "./RegionMap";
import { RegionTable } from "./RegionTable";

export function RegionsPage({ params }: { params: Params }) {
  const { identity } = useSession();
  const query = useApi<Region[]>({ path: "admin/regions", query: { history: 1 } }, { refetchInterval: 5000 });
  const measureName = measureNames.find((name) => name === params.by) ?? "writes";
  const chosen = Number(params.region);

  return (
    <>
      <PageHeader title="Regions" about="Each series hashes to a salt, and each region holds a range of salts." />
      <Loaded query={query}>
        {(regions) => (
          <>
            <Damage regions={regions} />
            <Unserved count={regions.filter((region) => !isServing(region)).length} />
            <TableStats regions={regions} />
            <RegionMap regions={regions} measureName={measureName} chosen={chosen} />
            <div class="columns">
              <HeatMap title="Write heat" unit="samples" rate="writeRate" measure={measures.writes} regions={regions} />
              <HeatMap title="Read heat" unit="series" rate="readRate" measure={measures.reads} regions={regions} />
            </div>
            <div class={identity.operator ? "columns with-aside" : "stack"}>
              <RegionTable regions={regions} chosen={chosen} />
              {identity.operator && <Activity />}
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

function Unserved({ count }: { count: number }) {
  if (count === 0) return null;
  return (
    <Notice tone="warn">
      The figures leave out {countOf(count, "region that is", "regions that are")} not serving. A move or a failover
      ends by itself; if this lasts, run <code>halite status</code>.
    </Notice>
  );
}

function Damage({ regions }: { regions: Region[] }) {
  return regions
    .filter(({ damage }) => damage)
    .map(({ id, damage }) => (
      <Notice key={id} tone="bad">
        <strong>
          Region {id} is damaged: {damage}
        </strong>
        <p class="muted">
          Stop the server and run <code>halite check</code>, or restore a backup.
        </p>
      </Notice>
    ));
}
