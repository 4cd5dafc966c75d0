import { expect, test } from "vitest";
import { formatDuration, parseDuration } from "./duration";
import { formatBytes, formatCompact, formatPercent, formatRate, formatSeconds } from "./format";
import { commonLabels, narrowed, selector, withoutLabels } from "./labels";
import { parseTime } from "./time";

test("durations", () => {
  expect(["1h30m", " 2w ", "1.5s", "1m 5ms"].map(parseDuration)).toEqual([5_400_000, 1_209_600_000, 1500, 60_005]);
  for (const text of ["", "5", "0s", "-1h", "1h30", "1M", "1 month"]) expect(parseDuration(text), text).toBeUndefined();
  for (const ms of [1, 999, 61_000, 86_400_001, 400 * 86_400_000]) expect(parseDuration(formatDuration(ms))).toBe(ms);
});

test("a time is local unless it names a zone", () => {
  expect(parseTime("2026-03-01")).toBe(new Date(2026, 2, 1).getTime());
  expect(parseTime(" 2026-03-01 14:30 ")).toBe(new Date(2026, 2, 1, 14, 30).getTime());
  expect(parseTime("2026-03-01T14:30:00.5Z")).toBe(Date.UTC(2026, 2, 1, 14, 30, 0, 500));
  expect(parseTime("2026-03-01 9:30 UTC")).toBe(Date.UTC(2026, 2, 1, 9, 30));
  expect(parseTime("2026-03-01 09:30 UTC+05:30")).toBe(Date.UTC(2026, 2, 1, 4, 0));
  for (const text of ["", "5", "03/01/2026", "2026-03-01 noon", "2026-02-31", "2026-04-31 10:00"])
    expect(parseTime(text), text).toBeUndefined();
});

test("numbers round into the next unit", () => {
  const compact = [0, -1234, 999_999, 0.012345, 1e-7, 3e30, NaN].map((value) => formatCompact(value));
  expect(compact).toEqual(["0", "-1.23k", "1M", "0.0123", "1e-7", "3e+30", "NaN"]);
  expect([0, 999, 1536, 2 ** 30].map(formatBytes)).toEqual(["0 B", "999 B", "1.5 KiB", "1 GiB"]);
  expect([0.00002, 0.0009999, 0.9999, 75].map(formatSeconds)).toEqual(["20 µs", "1 ms", "1 s", "75 s"]);
});

test("selectors quote whatever PromQL would misread", () => {
  expect(selector({ __name__: "a:b" })).toBe("a:b");
  expect(selector({ __name__: "up", job: 'a"\\\n' })).toBe(String.raw`up{job="a\"\\\n"}`);
  expect(selector({ __name__: "sys.cpu", "host.id": "1" })).toBe('{"sys.cpu", "host.id"="1"}');
  expect(selector({ __name__: "Inf" })).toBe('{"Inf"}');
  expect(selector({ a: "\ufffd" })).toBe('{a="\\ufffd"}');
  expect(selector({})).toBe("{}");
});

test("a legend leaves out the labels that all series share", () => {
  const first = { job: "a", id: "1", constructor: "x" };
  const common = commonLabels([first, { job: "a", id: "2" }]);
  expect(common).toEqual({ job: "a" });
  expect(withoutLabels(first, common)).toEqual({ id: "1", constructor: "x" });
  expect(commonLabels([first])).toEqual({});
});

test("rounding turns nothing into none, all or something else", () => {
  expect([0, 0.0004, 0.05, 0.996, 1].map(formatPercent)).toEqual(["0%", "<0.1%", "5.0%", ">99%", "100%"]);
  expect([0, 1 / 60, 0.26].map(formatRate)).toEqual(["0/s", "<0.1/s", "0.3/s"]);
  const compact = [1.7e18, Number.MAX_VALUE, -Infinity].map((value) => formatCompact(value));
  expect(compact).toEqual(["1.7e+18", "1.80e+308", "-Inf"]);
});

test("narrowing keeps the selector's own matchers", () => {
  expect(["", "up", ' up {a="}",} ', '{"a.b"}', '{a="1", b="2"}'].map((outer) => narrowed(outer, 'b="2"'))).toEqual([
    '{b="2"}',
    '{__name__="up", b="2"}',
    '{__name__="up", a="}", b="2"}',
    '{"a.b", b="2"}',
    '{a="1", b="2"}',
  ]);
});
