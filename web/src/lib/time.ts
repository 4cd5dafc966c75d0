/** Reads a date, with or without a time, as milliseconds. It is in the browser's zone unless it names one. */
export function parseTime(text = ""): number | undefined {
  const [, day, clock = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[ T](.+))?$/.exec(text.trim()) ?? [];
  const time = day ? Date.parse(`${day}T${clock}`) : NaN;
  return Number.isNaN(time) ? undefined : time;
}

/** Writes a time for a URL, which must mean the same in every zone. */
export const isoTime = (ms: number) => new Date(ms).toISOString().replace(".000", "");
