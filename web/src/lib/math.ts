/** The largest of some numbers that are not negative. Unlike Math.max, it takes any count of them. */
export const largest = (values: number[]) => values.reduce((a, b) => Math.max(a, b), 0);

export const share = (part: number, whole: number) => (whole > 0 ? part / whole : 0);

export const cssPercent = (fraction: number) => `${(100 * fraction).toFixed(3)}%`;

/** Reads a value of Prometheus' API, whose infinities Number would take for NaN. */
export function parseValue(text = "NaN"): number {
  const value = Number(text);
  return Number.isNaN(value) ? Number(text.replace("Inf", "Infinity")) : value;
}
