import type { Cardinality } from "../../api/prometheus";
import { Stats } from "../../components/Stats";
import { countOf, formatChange, formatCount, formatPercent, formatTime } from "../../lib/format";
import { matcher, narrowed } from "../../lib/labels";
import { share } from "../../lib/math";
import { Ranking } from "./Ranking";

interface Props {
  report: Cardinality;
  earlier?: Cardinality;
  earlierListLength: number;
  offset: string;
  /** The selector of the series that the report counts. */
  match?: string;
}

export function Report({ report, earlier, earlierListLength, offset, match = "" }: Props) {
  const { headStats, growth, neverQueried } = report;
  const ofMetric = (name: string) => narrowed(match, matcher("__name__", name));
  const ofLabel = (name: string) => narrowed(match, matcher(name, "", "!="));

  function ofPair(pair: string): string {
    const [name = "", ...value] = pair.split("=");
    return narrowed(match, matcher(name, value.join("=")));
  }

  function compared(list: "seriesCountByMetricName" | "labelValueCountByLabelName" | "seriesCountByLabelValuePair") {
    const before = earlier?.[list];
    if (!before) return { counts: report[list] };
    // A name that is missing from a list that was cut may have had any count.
    const missing = before.length < earlierListLength ? 0 : NaN;
    const values = new Map(before.map(({ name, value }) => [name, value]));
    return { counts: report[list], before: (name: string) => values.get(name) ?? missing };
  }

  return (
    <>
      <Stats
        stats={[
          { name: "Series", value: formatCount(headStats.numSeries), note: "with recent samples" },
          {
            name: `Change over ${offset}`,
            value: formatChange(headStats.numSeries - growth.numSeriesBefore),
            note: `from ${formatCount(growth.numSeriesBefore)}`,
          },
          { name: "Label pairs", value: formatCount(headStats.numLabelPairs), note: "distinct names and values" },
          {
            name: "Unused series",
            value: formatPercent(share(neverQueried.numSeries, headStats.numSeries)),
            note: `not read since ${formatTime(neverQueried.since)}`,
          },
        ]}
      />
      <div class="columns">
        <Ranking
          title="Top metrics"
          of="Metric"
          unit="Series"
          narrow={ofMetric}
          {...compared("seriesCountByMetricName")}
        />
        <Ranking
          title="Top labels"
          of="Label"
          unit="Values"
          color="var(--violet)"
          narrow={ofLabel}
          {...compared("labelValueCountByLabelName")}
        />
        <Ranking
          title="Fastest growing"
          note={`over ${offset}`}
          of="Metric"
          unit="New series"
          color="var(--warn)"
          narrow={ofMetric}
          counts={growth.seriesAddedByMetricName}
          ifEmpty="No metric has grown"
        />
        <Ranking
          title="Top label pairs"
          of="Pair"
          unit="Series"
          color="var(--teal)"
          narrow={ofPair}
          {...compared("seriesCountByLabelValuePair")}
        />
      </div>
      <Ranking
        title="Unused metrics"
        note={`${countOf(neverQueried.numMetrics, "metric")} not read since ${formatTime(neverQueried.since)}. Check that this covers your rarest reports before you drop one.`}
        of="Metric"
        unit="Series"
        color="var(--muted)"
        narrow={ofMetric}
        counts={neverQueried.seriesCountByMetricName}
        ifEmpty="Every metric has been read"
      />
    </>
  );
}
