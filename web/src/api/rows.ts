// The JSON form of the rows service.
import type { Labels } from "./prometheus";

export interface Cells {
  times: number[];
  values?: (number | string)[];
  kinds?: ("FLOAT" | "INT" | "HISTOGRAM" | "FLOAT_HISTOGRAM" | "STALE" | "EXEMPLAR" | "NOTE")[];
  ints?: string[];
  histograms?: { count?: string; floatCount?: number | string }[];
  exemplars?: { labels?: Labels }[];
  texts?: string[];
}

export interface Row {
  key: string;
  family: string;
  region: number;
  baseTime: number;
  size: number;
  labels: Labels;
  cells?: Cells;
  overwritten?: Cells;
}

export interface RowPage {
  rows: Row[];
  nextPageKey?: string;
}
