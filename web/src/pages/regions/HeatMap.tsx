import { useMemo, useState } from "preact/hooks";
import type { Rates, Region } from "../../api/admin";
import { Card } from "../../components/Card";
import { formatClock } from "../../lib/format";
import { cssPercent, largest, share } from "../../lib/math";
import { slotCount, slotMs, toHeat, type Heat } from "./heat";
import { shade, type Measure } from "./measures";
import { SaltAxis } from "./SaltAxis";

interface Props {
  title: string;
  unit: string;
  rate: keyof Rates;
  measure: Measure;
  regions: Region[];
}

/** Time from left to right, and the hash space from top to bottom. */
export function HeatMap({ title, unit, rate, measure, regions }: Props) {
  const [pointed, setPointed] = useState<string>();
  const { end, rows } = useMemo(() => toHeat(regions, rate), [regions, rate]);
  const peak = largest(rows.flatMap(({ rates }) => rates.map((value) => value ?? 0)));
  const gradients = useMemo(() => rows.map(({ rates }) => gradient(rates, measure, peak)), [rows, measure, peak]);

  function point({ region, rates }: Heat["rows"][number], fraction: number) {
    const slot = Math.floor(fraction * slotCount);
    const [value, time] = [rates[slot], formatClock(end - (slotCount - 1 - slot) * slotMs)];
    setPointed(`#${region.id} at ${time}: ${value === undefined ? "not known" : measure.format(value)}`);
  }

  return (
    <Card
      title={title}
      note={pointed ?? `${unit} a second`}
      actions={
        <span class="heat-scale">
          0
          <span style={{ background: `linear-gradient(to right, ${shade(measure, 0)}, ${shade(measure, 1)})` }} />
          {measure.format(peak)}
        </span>
      }
    >
      <div class="heat-map padded">
        <SaltAxis direction="down" />
        <div
          class="heat"
          role="img"
          aria-label={`${title} of the last five minutes, with a peak of ${measure.format(peak)}`}
          onPointerLeave={() => setPointed(undefined)}
        >
          {rows.map((row, i) => (
            <div
              key={row.region.id}
              style={{ flexGrow: row.region.span.last + 1 - row.region.span.first, background: gradients[i] }}
              onPointerMove={(event) => point(row, event.offsetX / event.currentTarget.clientWidth)}
            />
          ))}
        </div>
        <div class="axis across" aria-hidden>
          {["5m ago", "4m", "3m", "2m", "1m", "now"].map((tick) => (
            <span key={tick}>{tick}</span>
          ))}
        </div>
      </div>
    </Card>
  );
}

/** One gradient with hard stops draws a whole row, where cells would take thousands of elements. */
function gradient(rates: (number | undefined)[], measure: Measure, peak: number): string {
  // A trickle stays visible beside a burst.
  const strength = (value: number) => value && 0.12 + 0.88 * share(value, peak);
  const stops = rates.map((value, slot) => {
    const color = value === undefined ? "transparent" : shade(measure, strength(value));
    return `${color} 0 ${cssPercent((slot + 1) / slotCount)}`;
  });
  return `linear-gradient(to right, ${stops.join()})`;
}
