import { getDefaultTimeRange, type CustomVariableSupport, type DataQueryRequest } from "@grafana/data";
import { lastValueFrom } from "rxjs";
import { expect, test } from "vitest";
import type { DataSource } from "./DataSource";
import { hosted } from "./testing/host";
import type { Query } from "./types";

function requestOf(target: Partial<Query>) {
  const scopedVars = { __interval: { value: "1s" } };
  return { targets: [target], range: getDefaultTimeRange(), scopedVars } as unknown as DataQueryRequest<Query>;
}

test("variables are filled in, but the step is left to the back end", async () => {
  const { source, requests } = hosted({ results: {} }, { job: ["a.1", "b"], name: 'say "hi"' });
  const query = { refId: "A", expr: 'rate(m{job=~"$job"}[$__interval])', legendFormat: "$name" };
  await lastValueFrom(source.query(requestOf(query)));
  expect(requests[0]?.data).toMatchObject({
    queries: [{ expr: 'rate(m{job=~"(a\\\\.1|b)"}[${__interval}])', legendFormat: 'say "hi"' }],
  });
});

test("a variable's query is sent as one, and gives the values", async () => {
  const frame = { schema: { fields: [{ name: "text", type: "string" }] }, data: { values: [["api", "web"]] } };
  const { source, requests } = hosted({ results: { variable: { frames: [frame] } } }, { env: "prod" });
  const variables = source.variables as CustomVariableSupport<DataSource, Query>;
  const reply = await lastValueFrom(variables.query(requestOf({ label: "job", selector: 'up{env="$env"}' })));
  expect(requests[0]?.data).toMatchObject({
    queries: [{ queryType: "variable", label: "job", selector: 'up{env="prod"}' }],
  });
  expect(reply.data).toMatchObject([{ fields: [{ values: ["api", "web"] }] }]);
});

test("an annotation that was never edited is still sent as one", () => {
  const annotation = { name: "deploys", enable: true, iconColor: "red" };
  expect(hosted().source.annotations?.prepareQuery?.(annotation)).toEqual({
    refId: "annotations",
    queryType: "annotations",
  });
});

test.each<[Partial<Query>, boolean]>([
  [{}, false],
  [{ expr: " " }, false],
  [{ expr: "up" }, true],
  [{ expr: "up", hide: true }, false],
  [{ queryType: "rows" }, true],
  [{ queryType: "annotations" }, true],
  [{ queryType: "annotations", events: "promql" }, false],
])("the query %j is run: %s", (query, isRun) => {
  expect(hosted().source.filterQuery({ refId: "A", ...query })).toBe(isRun);
});
