import { expect, test } from "vitest";
import type { Region } from "../../api/admin";
import { toHeat } from "./heat";

function regionWith(...points: [second: number, writeRate: number][]): Region {
  const history = points.map(([second, writeRate]) => ({ time: new Date(second * 1000).toJSON(), writeRate }));
  return { history } as Region;
}

test("histories line up at the latest point, and a late point covers its gap", () => {
  const regions = [regionWith([990, 1], [1000, 2]), regionWith([1, 9], [994, 3]), regionWith()];
  const { end, rows } = toHeat(regions, "writeRate");
  expect(end).toBe(1_000_000);
  expect(rows.map(({ rates }) => rates.slice(-4))).toEqual([
    [undefined, 1, 2, 2],
    [3, 3, 3, undefined],
    [undefined, undefined, undefined, undefined],
  ]);
});
