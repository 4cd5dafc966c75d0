// Replies of Prometheus' API, with what Halite adds to them.

export type Labels = Record<string, string>;

/** Seconds since 1970, and a value. */
export type Sample = [number, string];
export type HistogramSample = [number, { count: string; sum: string }];

export interface RangeSeries {
  metric: Labels;
  values?: Sample[];
  histograms?: HistogramSample[];
}

export interface InstantSeries {
  metric: Labels;
  value?: Sample;
  histogram?: HistogramSample;
}

export type QueryResult = { stats: { halite: Explanation } } & (
  | { resultType: "matrix"; result: RangeSeries[] }
  | { resultType: "vector"; result: InstantSeries[] }
  | { resultType: "scalar" | "string"; result: Sample }
);

export interface Explanation {
  plan: string[];
  regions: number;
  scan: {
    series: number;
    samples: number;
    runsRead: number;
    runsSkipped: number;
    tilesRead: number;
    tilesSkipped: number;
    blockBytes: number;
    cachedBlockBytes: number;
  };
  stages: { name: string; seconds: number }[];
  peakBytes: number;
  steps: number;
  cachedSteps: number;
}

export type Metadata = Record<string, { type: string; help: string }[] | undefined>;

export interface Count {
  name: string;
  value: number;
}

export interface Cardinality {
  headStats: { numSeries: number; numLabelPairs: number; maxTime: number };
  seriesCountByMetricName: Count[];
  labelValueCountByLabelName: Count[];
  seriesCountByLabelValuePair: Count[];
  growth: { numSeriesBefore: number; seriesAddedByMetricName: Count[] };
  neverQueried: { since: string; numMetrics: number; numSeries: number; seriesCountByMetricName: Count[] };
}

export interface QueryInfo {
  id: number;
  kind: string;
  client: string;
  query: string;
  start?: string;
  end?: string;
  stepSeconds?: number;
  arrived: string;
  seconds: number;
  state: string;
  peakBytes: number;
}
