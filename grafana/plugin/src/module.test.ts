import * as data from "@grafana/data";
import * as runtime from "@grafana/runtime";
import * as ui from "@grafana/ui";
import { render, screen } from "@testing-library/react";
import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";
import React from "react";
import { expect, test } from "vitest";
import type * as source from "./module";
import { hosted } from "./testing/host";

const shared: Record<string, unknown> = {
  react: React,
  "@grafana/data": data,
  "@grafana/runtime": runtime,
  "@grafana/ui": ui,
};

test("the built module.js loads as an AMD module, with only what Grafana shares", () => {
  const exports = {} as typeof source;
  const define = (names: string[], factory: (...modules: unknown[]) => void) => {
    expect(new Set(names)).toEqual(new Set(["exports", ...Object.keys(shared)]));
    factory(...names.map((name) => shared[name] ?? exports));
  };
  runInNewContext(readFileSync("dist/halitedb-halite-datasource/module.js", "utf8"), {
    define: Object.assign(define, { amd: {} }),
  });

  expect(exports.plugin).toBeInstanceOf(data.DataSourcePlugin);
  const props = { datasource: hosted().source, query: { refId: "A", expr: "up" }, onChange() {}, onRunQuery() {} };
  render(React.createElement(exports.plugin.components.QueryEditor ?? "div", props));
  expect(screen.getByLabelText<HTMLTextAreaElement>("Expression").value).toBe("up");
});
