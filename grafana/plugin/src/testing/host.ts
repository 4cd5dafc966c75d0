import type { DataSourceInstanceSettings, ScopedVars } from "@grafana/data";
import {
  setBackendSrv,
  setTemplateSrv,
  type BackendSrv,
  type BackendSrvRequest,
  type TemplateSrv,
} from "@grafana/runtime";
import { of } from "rxjs";
import { DataSource } from "../DataSource";
import type { Settings } from "../types";

/**
 * Returns a data source in a stand-in for Grafana, which has the given variables,
 * gives every request the same reply, and lists those requests.
 */
export function hosted(reply: unknown = [], variables: Record<string, string | string[]> = {}) {
  const requests: BackendSrvRequest[] = [];
  const fetch = (request: BackendSrvRequest) => {
    requests.push(request);
    return of({ data: reply });
  };
  const replace = (text: string, scope: ScopedVars, format: (value: unknown) => string = String) =>
    text.replace(/\$(\w+)/g, (found, name: string) => {
      const value: unknown = scope[name]?.value ?? variables[name];
      return value === undefined ? found : format(value);
    });
  setBackendSrv({ fetch } as unknown as BackendSrv);
  setTemplateSrv({ replace } as TemplateSrv);
  const settings = { uid: "halite", type: "halitedb-halite-datasource", jsonData: {}, meta: {} };
  return { source: new DataSource(settings as DataSourceInstanceSettings<Settings>), requests };
}
