import type { HistogramSample, Labels, QueryResult, Sample } from "../../api/prometheus";

/** A line of the table view. A range selector gives a series several samples. */
export interface Reading {
  labels: Labels;
  samples: Sample[];
}

const describe = ([time, { count, sum }]: HistogramSample): Sample => [time, `histogram: count ${count}, sum ${sum}`];

export function toReadings(data: QueryResult): Reading[] {
  switch (data.resultType) {
    case "vector":
      return data.result.map(({ metric, value, histogram }) => ({
        labels: metric,
        samples: [value ?? (histogram && describe(histogram))].filter((sample) => sample !== undefined),
      }));
    case "matrix":
      return data.result.map(({ metric, values = [], histograms = [] }) => ({
        labels: metric,
        samples: [...values, ...histograms.map(describe)].sort(([a], [b]) => b - a),
      }));
    default:
      return [{ labels: {}, samples: [data.result] }];
  }
}
