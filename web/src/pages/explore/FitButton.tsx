import { ZoomIn } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { sliverOf, type Line } from "./lines";
import type { Grid } from "./view";

interface Props {
  grid: Grid;
  lines: Line[];
  onSelect: (start: number, end: number) => void;
}

/** Appears on a graph that is nearly empty, as it is in a server's first minutes. */
export function FitButton({ grid, lines, onSelect }: Props) {
  const sliver = useMemo(() => sliverOf(lines, grid), [lines, grid]);
  if (!sliver) return null;
  return (
    <button type="button" class="button fit" onClick={() => onSelect(sliver.start, sliver.end)}>
      <ZoomIn size={15} /> Zoom to the data
    </button>
  );
}
