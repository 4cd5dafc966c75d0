import { useInfiniteQuery } from "@tanstack/preact-query";
import { familyNames } from "../../api/admin";
import { fetchData } from "../../api/client";
import type { RowPage } from "../../api/rows";
import { useSession } from "../../api/session";
import { useApi } from "../../api/useApi";
import { Card } from "../../components/Card";
import { MoreButton } from "../../components/DataTable";
import { Empty } from "../../components/Empty";
import { Loaded } from "../../components/Loaded";
import { PageHeader } from "../../components/PageHeader";
import { ParamField } from "../../components/ParamField";
import { Segmented } from "../../components/Segmented";
import { countOf } from "../../lib/format";
import { setParams, type Params } from "../../lib/route";
import { RowTable } from "./RowTable";

const pageSize = 50;

export function RowsPage({ params }: { params: Params }) {
  const table = useSession().table.name;
  const family = familyNames.find((name) => name === params.family) ?? "samples";
  const filter = { selector: params.match, salts: params.salts, families: [family.toUpperCase()] };
  const scan = useInfiniteQuery({
    queryKey: ["rows", table, filter],
    queryFn: ({ pageParam: pageKey, signal }) =>
      fetchData<RowPage>(
        { path: "rows/scan", table, json: { filter, keysOnly: true, limit: pageSize, pageKey } },
        signal,
      ),
    initialPageParam: "",
    getNextPageParam: ({ nextPageKey }) => (nextPageKey === "" ? undefined : nextPageKey),
  });

  return (
    <>
      <PageHeader title="Rows" about="A row holds one day of a series. Open it to see its cells and their versions." />
      <div class="row">
        <ParamField
          name="match"
          value={params.match}
          label="Selector"
          placeholder='All series, or a selector such as up{job="node"}'
          class="field code grow"
        />
        <RegionPicker salts={params.salts} />
        <Segmented
          label="Family"
          options={familyNames}
          value={family}
          onChange={(name) => setParams({ family: name })}
        />
      </div>
      <Loaded query={{ data: scan.data?.pages.flatMap(({ rows }) => rows), error: scan.error }}>
        {(rows) => (
          <Card
            title={`${scan.hasNextPage ? "The first " : ""}${countOf(rows.length, "row")}`}
            note="by the metric's hash, then newest day first"
          >
            {rows.length > 0 ? (
              <RowTable rows={rows} />
            ) : (
              <Empty title="No rows match">Widen the selector, or try another region or family.</Empty>
            )}
            {scan.hasNextPage && <MoreButton onClick={() => void scan.fetchNextPage()}>Scan further</MoreButton>}
          </Card>
        )}
      </Loaded>
    </>
  );
}

function RegionPicker({ salts = "" }: { salts?: string }) {
  const regions = useApi<{ regions: { id: number; salts: string }[] }>({ path: "rows/regions" }).data?.regions ?? [];
  return (
    <select aria-label="Region" value={salts} onChange={(e) => setParams({ salts: e.currentTarget.value })}>
      <option value="">All regions</option>
      {regions.map((region) => (
        <option key={region.id} value={region.salts}>
          #{region.id}: {region.salts}
        </option>
      ))}
      {salts !== "" && !regions.some((region) => region.salts === salts) && <option>{salts}</option>}
    </select>
  );
}
