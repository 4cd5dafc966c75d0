import type { Region } from "../api/admin";
import { countOf, formatBytes, formatCount, formatRate } from "../lib/format";
import { total } from "../lib/regions";
import { Stats } from "./Stats";

/** The sums over a table's regions. */
export function TableStats({ regions }: { regions: Region[] }) {
  return (
    <Stats
      stats={[
        {
          name: "Series",
          value: formatCount(total(regions, "series")),
          note: `in ${countOf(regions.length, "region")}`,
        },
        { name: "Writes", value: formatRate(total(regions, "writeRate")), note: "samples, over a minute" },
        { name: "Reads", value: formatRate(total(regions, "readRate")), note: "series, over a minute" },
        {
          name: "Stored",
          value: formatBytes(total(regions, "runBytes")),
          note: `in ${countOf(total(regions, "runs"), "run")}`,
        },
        {
          name: "MemStores",
          value: formatBytes(total(regions, "memStoreBytes")),
          note: `and ${formatBytes(total(regions, "indexBytes"))} of index`,
        },
      ]}
    />
  );
}
