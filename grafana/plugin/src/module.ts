import { DataSourcePlugin } from "@grafana/data";
import { DataSource } from "./DataSource";
import { ConfigEditor } from "./editors/ConfigEditor";
import { QueryEditor } from "./editors/QueryEditor";
import type { Query, Secrets, Settings } from "./types";

export const plugin = new DataSourcePlugin<DataSource, Query, Settings, Secrets>(DataSource)
  .setConfigEditor(ConfigEditor)
  .setQueryEditor(QueryEditor);
