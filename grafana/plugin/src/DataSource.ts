import {
  CustomVariableSupport,
  getDefaultTimeRange,
  type DataQueryRequest,
  type DataSourceInstanceSettings,
  type ScopedVars,
  type TimeRange,
} from "@grafana/data";
import { DataSourceWithBackend, getTemplateSrv } from "@grafana/runtime";
import { AnnotationEditor } from "./editors/AnnotationEditor";
import { VariableEditor } from "./editors/VariableEditor";
import { formatVariable } from "./promql";
import type { Query, Settings } from "./types";

// Grafana would put the panel's interval for these. They are to be the step, which the back end works out.
const leftToBackEnd: ScopedVars = {
  __interval: { value: "${__interval}" },
  __interval_ms: { value: "${__interval_ms}" },
};

export class DataSource extends DataSourceWithBackend<Query, Settings> {
  override variables = new Variables(this);

  constructor(settings: DataSourceInstanceSettings<Settings>) {
    super(settings);
    this.interval = settings.jsonData.timeInterval ?? "15s";
    this.annotations = {
      QueryEditor: AnnotationEditor,
      prepareQuery: ({ target }) => ({ refId: "annotations", ...target, queryType: "annotations" }),
    };
  }

  override filterQuery(query: Query): boolean {
    return !query.hide && (!needsExpression(query) || Boolean(query.expr?.trim()));
  }

  override applyTemplateVariables(query: Query, scopedVars: ScopedVars): Query {
    const scope = { ...scopedVars, ...leftToBackEnd };
    const filled = { ...query };
    for (const field of ["expr", "selector"] as const) {
      filled[field] &&= getTemplateSrv().replace(query[field], scope, formatVariable);
    }
    for (const field of ["legendFormat", "interval", "valueFilter", "salts", "label"] as const) {
      filled[field] &&= getTemplateSrv().replace(query[field], scope);
    }
    return filled;
  }

  override getQueryDisplayText(query: Query): string {
    return (needsExpression(query) ? query.expr : query.selector) ?? query.queryType ?? "";
  }

  /** Lists the names that contain some text, for a picker. */
  suggest(list: "metrics" | "labels", search: string, range: TimeRange = getDefaultTimeRange(), selector = "") {
    return this.getResource<string[]>(list, {
      search,
      selector: getTemplateSrv().replace(selector, {}, formatVariable),
      from: range.from.valueOf(),
      to: range.to.valueOf(),
    });
  }
}

function needsExpression({ queryType, events, list }: Query): boolean {
  return (
    !queryType ||
    queryType === "promql" ||
    (queryType === "annotations" && events === "promql") ||
    (queryType === "variable" && list === "result")
  );
}

class Variables extends CustomVariableSupport<DataSource, Query, Query, Settings> {
  editor = VariableEditor;

  constructor(private readonly source: DataSource) {
    super();
  }

  // Bound, because Grafana may call it apart from its object.
  query = (request: DataQueryRequest<Query>) => {
    const targets = request.targets.map((target): Query => ({ ...target, refId: "variable", queryType: "variable" }));
    return this.source.query({ ...request, targets });
  };
}
