import type { DataSourceJsonData } from "@grafana/data";
import type { DataQuery } from "@grafana/schema";

/** What a panel, alert, annotation or variable saves. The back end reads it in internal/source/query.go. */
export interface Query extends DataQuery {
  queryType?: "promql" | "rows" | "regions" | "cardinality" | "annotations" | "variable";

  expr?: string;
  legendFormat?: string;
  /** The minimum step. */
  interval?: string;
  instant?: boolean;
  format?: "time_series" | "table";

  selector?: string;
  limit?: number;

  family?: "samples" | "exemplars" | "notes";
  versions?: number;
  valueFilter?: string;
  salts?: string;
  oldestFirst?: boolean;

  report?: "metrics" | "labels" | "pairs" | "labelBytes" | "growth" | "unused";
  events?: "notes" | "promql" | "opentsdb";
  list?: "metrics" | "labels" | "values" | "result";
  label?: string;
}

/** The timeout and the settings for TLS have the names under which Grafana's SDK looks for them. */
export interface Settings extends DataSourceJsonData {
  table?: string;
  grpcAddress?: string;
  timeInterval?: string;
  timeout?: number;
  tlsAuthWithCACert?: boolean;
  tlsAuth?: boolean;
}

/** Grafana encrypts these, and gives them only to the back end. */
export interface Secrets {
  token?: string;
  tlsCACert?: string;
  tlsClientCert?: string;
  tlsClientKey?: string;
}
