import { expect, test } from "vitest";
import { loneIndexes, timesOf, toLines, unitOf } from "./lines";
import { suggestQuery } from "./suggest";
import { tickLabels } from "./ticks";
import { gridOf, panned, readView, zoomed } from "./view";

const now = Date.parse("2026-03-01T12:00:07Z");

test("a URL with nonsense in it gives the default view", () => {
  expect(readView({ range: "-1", end: "soon", step: "0s", view: "3d", refresh: "often" })).toEqual(readView({}));
});

test("the grid ends at the present, or on a step while it refreshes", () => {
  expect(gridOf(readView({ range: "100s", step: "30s" }), now)).toEqual({
    start: now - 90_000,
    end: now,
    step: 30_000,
  });
  expect(gridOf(readView({ refresh: "5s" }), now).end).toBe(now - 7000);
});

test("panning and zooming stop at the present", () => {
  const earlier = panned(readView({}), -0.5, now);
  expect(earlier).toEqual({ range: "1h", end: "2026-03-01T11:30:07Z" });
  expect(panned(readView(earlier), 0.5, now)).toEqual({ range: "1h" });
  expect(zoomed(readView(earlier), 0.5, now)).toEqual({ range: "30m", end: "2026-03-01T11:15:07Z" });
  expect(zoomed(readView(earlier), 4, now)).toEqual({ range: "4h" });
});

test("a line has gaps where there is no finite value", () => {
  const grid = { start: 1100, end: 1600, step: 100 };
  const texts = { 1.1: "-2", 1.2: "NaN", 1.3: "0", 1.4: "5", 1.6: "+Inf" };
  const [line] = toLines([{ metric: {}, values: Object.entries(texts).map(([t, v]) => [Number(t), v]) }], grid);
  expect(timesOf(grid)).toEqual([1.1, 1.2, 1.3, 1.4, 1.5, 1.6]);
  expect(line).toMatchObject({
    values: [-2, null, 0, 5, null, null],
    min: -2,
    max: Infinity,
    last: Infinity,
    hasNonFinite: true,
  });
  expect(loneIndexes(line?.values ?? [])).toEqual([0]);
});

test("close ticks keep the digits that tell them apart", () => {
  expect(tickLabels([0, 500, 1000])).toEqual(["0", "500", "1k"]);
  expect(tickLabels([25_000_100, 25_000_150])).toEqual(["25.0001M", "25.00015M"]);
});

test("counters are suggested as rates, by their type or else their name", () => {
  expect(suggestQuery("a_total")).toBe("rate(a_total[5m])");
  expect(suggestQuery("a_total", "gauge")).toBe("a_total");
  expect(suggestQuery("a.b", "counter")).toBe('rate({"a.b"}[5m])');
});

test("extreme values are drawn in a unit of their own", () => {
  const unit = (text: string) => unitOf(toLines([{ metric: {}, values: [[0, text]] }], { start: 0, end: 1, step: 1 }));
  expect(["0", "5e17", "+Inf", "-3e40", "2e-38", "5e-324"].map(unit)).toEqual([1, 1, 1, 1e40, 1e-38, 1e-323]);
  expect(tickLabels([0, 1.5, 3], 1e-38)).toEqual(["0", "1.5e-38", "3e-38"]);
  expect(tickLabels([1, 2], 1e308)).toEqual(["1e+308", ""]);
});
