/** Reads a date, with or without a time, as milliseconds. It is in the browser's zone unless it names one. */
export function parseTime(text = ""): number | undefined {
  const [, day, clock = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[ T](.+))?$/.exec(text.trim()) ?? [];
  // Date would take February 31 for a day in March.
  const isDay = day !== undefined && new Date(day).getUTCDate() === Number(day.slice(-2));
  const isoClock = clock
    .replace(/^\d:/, "0$&")
    .replace(/ ?UTC$/, "Z")
    .replace(/ ?UTC/, "");
  const time = isDay ? Date.parse(`${day}T${isoClock}`) : NaN;
  return Number.isNaN(time) ? undefined : time;
}

/** Writes a time for a URL, which must mean the same in every zone. */
export const isoTime = (ms: number) => new Date(ms).toISOString().replace(".000", "");
