import type { Rates, Region } from "../../api/admin";

export const slotMs = 5000;
export const slotCount = 60;

export interface Heat {
  /** The end of the last slot. */
  end: number;
  /** For each region, its rate in each slot, oldest first; undefined before it was opened. */
  rows: { region: Region; rates: (number | undefined)[] }[];
}

/** Lines up histories, which each server samples at its own moments. */
export function toHeat(regions: Region[], rate: keyof Rates): Heat {
  const end = Math.max(0, ...regions.map(({ history }) => Date.parse(history?.at(-1)?.time ?? "") || 0));
  const rows = regions.map((region) => {
    const rates = new Array<number | undefined>(slotCount).fill(undefined);
    // A point is the rate since the one before, so a late one covers several slots.
    let from: number | undefined;
    for (const point of region.history ?? []) {
      const slot = slotCount - 1 - Math.round((end - Date.parse(point.time)) / slotMs);
      if (slot >= 0) rates.fill(point[rate], Math.max(0, Math.min(from ?? slot, slot)), slot + 1);
      from = slot + 1;
    }
    return { region, rates };
  });
  return { end, rows };
}
