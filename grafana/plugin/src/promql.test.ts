import { expect, test } from "vitest";
import { formatVariable, selectorOf } from "./promql";

test.each([
  ["10.0.0.1:80", {}, "10.0.0.1:80"],
  [5, {}, "5"],
  ["a\"} or secret{b='", {}, String.raw`a\"} or secret{b=\x27`],
  ["C:\\tmp\n", {}, String.raw`C:\\tmp\n`],
  ["a.b", { multi: true }, String.raw`a\\.b`],
  [["a.b"], { includeAll: true }, String.raw`a\\.b`],
  [["a|b", 'c"', "d\\"], { multi: true }, String.raw`(a\\|b|c\"|d\\\\)`],
])("the value %j of a variable %j is written as %s", (value, variable, written) => {
  expect(formatVariable(value, variable)).toBe(written);
});

test("only a metric outside the classic alphabet is quoted", () => {
  expect(["job:up", "sys.cpu", "5xx", 'a"'].map(selectorOf)).toEqual(["job:up", '{"sys.cpu"}', '{"5xx"}', '{"a\\""}']);
});

test("what PromQL would misread is quoted or escaped", () => {
  expect(["NaN", "bool", "nano", "a\ufffd"].map(selectorOf)).toEqual(['{"NaN"}', '{"bool"}', "nano", '{"a\\ufffd"}']);
});
