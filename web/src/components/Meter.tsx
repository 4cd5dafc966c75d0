import { cssPercent } from "../lib/math";
import "./Meter.css";

/** A bar beside a figure, filled to a fraction. */
export function Meter({ fraction, color = "var(--accent)" }: { fraction: number; color?: string }) {
  return (
    <span class="meter" aria-hidden>
      <span style={{ width: cssPercent(Math.min(fraction, 1)), background: color }} />
    </span>
  );
}
