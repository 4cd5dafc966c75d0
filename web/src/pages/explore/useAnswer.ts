import { keepPreviousData, useQuery } from "@tanstack/preact-query";
import { send } from "../../api/client";
import type { Explanation, QueryResult } from "../../api/prometheus";
import { useSession } from "../../api/session";
import { toLines, type Line } from "./lines";
import { toReadings, type Reading } from "./readings";
import { gridOf, type Grid, type View } from "./view";

/** More would stall the browser. */
export const mostSeries = { graph: 1000, table: 10_000 };

interface Outcome {
  count: number;
  /** The result had more series than mostSeries. */
  isCut: boolean;
  warnings: string[];
  infos: string[];
  explanation: Explanation;
  /** From asking until the reply was parsed. */
  seconds: number;
}

export type Answer = Outcome &
  ({ mode: "graph"; grid: Grid; lines: Line[] } | { mode: "table"; time: number; readings: Reading[] });

const cutWarning = "results truncated due to limit";
const histogramInfo =
  "Native histograms are not drawn. Wrap the expression in histogram_quantile(0.9, …) or histogram_avg(…).";
const notFiniteInfo = "Some values are NaN or infinite. They are left as gaps.";

async function ask(view: View, table: string, signal: AbortSignal): Promise<Answer> {
  const [began, now] = [performance.now(), Date.now()];
  const grid = gridOf(view, now);
  const time = view.end ?? now;
  const common = { query: view.query, stats: "all", limit: mostSeries[view.mode], nocache: Number(view.noCache) };
  const call =
    view.mode === "graph"
      ? {
          path: "query_range",
          form: { ...common, start: grid.start / 1000, end: grid.end / 1000, step: `${grid.step}ms` },
        }
      : { path: "query", form: { ...common, time: time / 1000 } };
  const { data, warnings = [], infos = [] } = await send<QueryResult>({ ...call, table }, signal);

  const outcome = {
    isCut: warnings.includes(cutWarning),
    warnings: warnings.filter((warning) => warning !== cutWarning),
    infos,
    explanation: data.stats.halite,
    seconds: (performance.now() - began) / 1000,
  };
  if (view.mode === "graph" && data.resultType === "matrix") {
    const lines = toLines(data.result, grid);
    if (data.result.some((series) => series.histograms)) infos.push(histogramInfo);
    if (lines.some(({ hasNonFinite }) => hasNonFinite)) infos.push(notFiniteInfo);
    return { ...outcome, count: data.result.length, mode: "graph", grid, lines };
  }
  const readings = toReadings(data);
  return { ...outcome, count: readings.length, mode: "table", time, readings };
}

/** Runs the view's query. The last answer stays until the next has come. */
export function useAnswer(view: View) {
  const table = useSession().table.name;
  return useQuery({
    queryKey: ["answer", table, view],
    queryFn: ({ signal }) => ask(view, table, signal),
    enabled: view.query !== "",
    placeholderData: keepPreviousData,
    refetchInterval: view.refresh,
    // An answer may hold a million values: neither compare nor keep them.
    structuralSharing: false,
    gcTime: 0,
  });
}
