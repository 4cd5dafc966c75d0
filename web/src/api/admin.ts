// Replies of the API under /api/v1/admin.

/** A range of salts, both ends included. */
export interface Span {
  first: number;
  last: number;
}

export interface Rates {
  writeRate: number;
  readRate: number;
}

export interface Region extends Rates {
  id: number;
  span: Span;
  state: string;
  owner?: string;
  damage?: string;
  series: number;
  runs: number;
  runBytes: number;
  memStoreBytes: number;
  indexBytes: number;
  history?: (Rates & { time: string })[];
}

export interface Server {
  address: string;
  master: boolean;
  state: string;
}

export interface Status {
  readOnly?: string;
  clock?: string;
  unservedRegions?: number;
  noLease?: boolean;
  servers?: Server[];
}

export interface RegionEvent {
  time: string;
  kind: "split" | "move" | "flush" | "compaction";
  table: string;
  region: number;
  server?: string;
  detail?: string;
}

export interface Family {
  ttl?: string;
  compression: string;
  noBloom?: boolean;
  inMemory?: boolean;
  versions: number;
}

export const familyNames = ["samples", "exemplars", "notes"] as const;

/** What a table uses, or may use. */
export interface Amounts {
  activeSeries: number;
  newSeriesPerMinute: number;
  samplesPerSecond: number;
  queryMemoryBytes: number;
  queryConcurrency: number;
}

export interface Schema extends Record<(typeof familyNames)[number], Family> {
  retention?: string;
  rules?: { selector: string; retention: string }[];
  downsample?: { after: string; interval: string };
  limits?: Partial<Amounts>;
}

export interface Table {
  name: string;
  schema: Schema;
  regions: Region[];
  /** Absent if some server did not answer. */
  usage?: Amounts;
}
