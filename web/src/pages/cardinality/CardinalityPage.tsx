import type { Cardinality } from "../../api/prometheus";
import { useApi } from "../../api/useApi";
import { Empty } from "../../components/Empty";
import { ErrorNotice } from "../../components/ErrorNotice";
import { Loaded } from "../../components/Loaded";
import { PageHeader } from "../../components/PageHeader";
import { ParamField } from "../../components/ParamField";
import { Segmented } from "../../components/Segmented";
import { parseDuration } from "../../lib/duration";
import { setParams, type Params } from "../../lib/route";
import { Report } from "./Report";

const offsets = ["6h", "1d", "7d", "30d"];
const listLength = 200;
// Longer, so that most of today's largest are found in it.
const earlierListLength = 2000;

export function CardinalityPage({ params }: { params: Params }) {
  const offset = offsets.find((option) => option === params.offset) ?? "1d";
  const match = { "match[]": params.match };
  const report = useApi<Cardinality>({ path: "status/tsdb", query: { ...match, offset, limit: listLength } });
  const earlierEnd = ((report.data?.headStats.maxTime ?? 0) - (parseDuration(offset) ?? 0)) / 1000;
  const earlier = useApi<Cardinality>(
    { path: "status/tsdb", query: { ...match, end: earlierEnd, limit: earlierListLength } },
    { enabled: Boolean(report.data?.growth.numSeriesBefore) },
  );

  return (
    <>
      <PageHeader
        title="Cardinality"
        about="Where the series of the last two hours come from, and which nobody reads."
      />
      <div class="row">
        <ParamField
          name="match"
          value={params.match}
          label="Selector"
          placeholder='All series, or a selector such as {job="node"}'
          class="field code grow"
        />
        <span class="labelled">
          Change over
          <Segmented label="Change over" options={offsets} value={offset} onChange={(o) => setParams({ offset: o })} />
        </span>
      </div>
      {earlier.error && (
        <ErrorNotice
          error={earlier.error}
          advice="So the lists lack their changes. Narrow the selector, or reload the page."
        />
      )}
      <Loaded query={report}>
        {(data) =>
          data.headStats.numSeries > 0 ? (
            <Report
              report={data}
              earlier={earlier.data}
              earlierListLength={earlierListLength}
              offset={offset}
              match={params.match}
            />
          ) : (
            <Empty title="No series have recent samples">Widen the selector, or choose another table.</Empty>
          )
        }
      </Loaded>
    </>
  );
}
