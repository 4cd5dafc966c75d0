import type { Region } from "../../api/admin";
import { formatBytes, formatCompact, formatRate } from "../../lib/format";
import { cssPercent } from "../../lib/math";

export interface Measure {
  of: (region: Region) => number;
  format: (value: number) => string;
  color: string;
}

export const measures = {
  writes: { of: (region) => region.writeRate, format: formatRate, color: "var(--accent)" },
  reads: { of: (region) => region.readRate, format: formatRate, color: "var(--teal)" },
  series: { of: (region) => region.series, format: formatCompact, color: "var(--violet)" },
  size: { of: (region) => region.runBytes + region.memStoreBytes, format: formatBytes, color: "var(--warn)" },
} satisfies Record<string, Measure>;

export type MeasureName = keyof typeof measures;

export const measureNames = Object.keys(measures) as MeasureName[];

/** A measure's colour at a fraction of its full strength. */
export const shade = ({ color }: Measure, fraction: number) =>
  `color-mix(in oklab, ${color} ${cssPercent(fraction)}, var(--sunken))`;
