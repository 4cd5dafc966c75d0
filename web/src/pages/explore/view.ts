// What the Explore page asks for, as its URL says.
import { formatDuration, parseDuration } from "../../lib/duration";
import type { Params } from "../../lib/route";
import { isoTime, parseTime } from "../../lib/time";

/** Times and durations are in milliseconds. */
export interface View {
  query: string;
  mode: "graph" | "table";
  range: number;
  /** Undefined follows the clock. */
  end?: number;
  step: number;
  noCache: boolean;
  /** How often the query is run again. */
  refresh?: number;
}

/** The times at which a range query is evaluated. */
export interface Grid {
  start: number;
  end: number;
  step: number;
}

const hour = 3_600_000;
const day = 24 * hour;
const mostAutomaticSteps = 500;
const roundSteps = "1ms 10ms 100ms 250ms 1s 2s 5s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h"
  .split(" ")
  .flatMap((text) => parseDuration(text) ?? []);

export function automaticStep(range: number): number {
  const least = range / mostAutomaticSteps;
  return roundSteps.find((step) => step >= least) ?? Math.ceil(least / day) * day;
}

export function readView(params: Params): View {
  const range = parseDuration(params.range) ?? hour;
  const refresh = parseDuration(params.refresh);
  return {
    query: params.q ?? "",
    mode: params.view === "table" ? "table" : "graph",
    range,
    end: parseTime(params.end),
    step: parseDuration(params.step) ?? automaticStep(range),
    noCache: params.nocache === "1",
    refresh: refresh && Math.max(refresh, 1000),
  };
}

/**
 * A window that refreshes itself ends on a multiple of its step, so that its lines hold still and
 * the server's step cache can serve it. Any other shows a sample that was written a moment ago.
 */
export function gridOf({ range, step, end, refresh }: View, now: number): Grid {
  end ??= refresh ? now - (now % step) : now;
  return { start: end - Math.max(1, Math.floor(range / step)) * step, end, step };
}

/** Returns the parameters for a window, in whole seconds. One that reaches the present follows the clock. */
export function windowParams(start: number, end: number, now: number): Params {
  const range = Math.max(1, Math.round((end - start) / 1000)) * 1000;
  return {
    range: formatDuration(range),
    end: end >= now ? undefined : isoTime(Math.round(end / 1000) * 1000),
  };
}

/** Moves the window by a fraction of its length. */
export function panned({ range, end }: View, by: number, now: number): Params {
  const moved = (end ?? now) + by * range;
  return windowParams(moved - range, moved, now);
}

/** Scales the window about its middle, or about the present if it follows the clock. */
export function zoomed({ range, end }: View, factor: number, now: number): Params {
  const moved = end === undefined ? now : end + ((factor - 1) * range) / 2;
  return { ...windowParams(moved - factor * range, moved, now), step: undefined };
}
