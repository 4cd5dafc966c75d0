import { render, screen } from "@testing-library/react";
import { userEvent } from "@testing-library/user-event";
import React, { useState, type ComponentType } from "react";
import { describe, expect, test } from "vitest";
import { hosted } from "../testing/host";
import type { Query } from "../types";
import { AnnotationEditor } from "./AnnotationEditor";
import { QueryEditor } from "./QueryEditor";
import type { EditorProps } from "./shared";
import { VariableEditor } from "./VariableEditor";

/** Shows an editor as Grafana does, and keeps what it saves and how often it asks for a run. */
function open(Editor: ComponentType<EditorProps>, first: Query = { refId: "A" }, names: string[] = []) {
  const { source, requests } = hosted(names, { env: "prod" });
  const seen = { saved: [] as Query[], runs: [] as null[], requests };
  function Host() {
    const [query, setQuery] = useState(first);
    const save = (changed: Query) => {
      seen.saved.push(changed);
      setQuery(changed);
    };
    return <Editor datasource={source} query={query} onChange={save} onRunQuery={() => seen.runs.push(null)} />;
  }
  render(<Host />);
  return seen;
}

const choose = (label: string) => userEvent.click(screen.getByLabelText(label));

async function fill(label: string, text: string) {
  await userEvent.clear(screen.getByLabelText(label));
  await userEvent.paste(text);
  await userEvent.tab();
}

async function pick(label: string, option: string) {
  await choose(label);
  await userEvent.click(await screen.findByText(option));
}

describe("the query editor", () => {
  test("runs an expression at Shift+Enter, and not while it is typed", async () => {
    const seen = open(QueryEditor);
    await userEvent.type(screen.getByLabelText("Expression"), "up{Enter}> 0");
    expect(seen.saved).toEqual([]);
    await userEvent.keyboard("{Shift>}{Enter}{/Shift}");
    await userEvent.tab();
    expect(seen.saved).toEqual([{ refId: "A", expr: "up\n> 0" }]);
    expect(seen.runs).toHaveLength(1);
  });

  test("saves PromQL's options", async () => {
    const seen = open(QueryEditor, { refId: "A", expr: "up" });
    await choose("Instant");
    await choose("Table");
    await fill("Legend", "{{job}}");
    await userEvent.type(screen.getByLabelText("Minimum step"), "1m{Enter}");
    expect(seen.saved.at(-1)).toEqual({
      refId: "A",
      expr: "up",
      instant: true,
      format: "table",
      legendFormat: "{{job}}",
      interval: "1m",
    });
  });

  test("adds a metric from the server, and shows its name as text", async () => {
    const seen = open(QueryEditor, { refId: "A", expr: "2 * " }, ["up", "<b>sys.cpu</b>"]);
    await pick("Add metric", "<b>sys.cpu</b>");
    expect(seen.requests[0]?.url).toBe("/api/datasources/uid/halite/resources/metrics");
    expect(screen.getByLabelText<HTMLTextAreaElement>("Expression").value).toBe('2 * {"<b>sys.cpu</b>"}');
  });

  test("saves a row scan", async () => {
    const seen = open(QueryEditor);
    await choose("Rows");
    expect(screen.queryByLabelText("Expression")).toBeNull();
    await fill("Selector", "up");
    await choose("Exemplars");
    await choose("Oldest first");
    await fill("Versions", "3");
    await fill("Limit", "-5");
    await fill("Values", "> 1");
    await fill("Salts", "0000-3fff");
    expect(seen.saved.at(-1)).toEqual({
      refId: "A",
      queryType: "rows",
      selector: "up",
      family: "exemplars",
      oldestFirst: true,
      versions: 3,
      valueFilter: "> 1",
      salts: "0000-3fff",
    });
  });

  test("saves a cardinality report, and asks nothing more for regions", async () => {
    const seen = open(QueryEditor);
    await choose("Cardinality");
    await choose("Never queried");
    await fill("Limit", "5");
    expect(seen.saved.at(-1)).toEqual({ refId: "A", queryType: "cardinality", report: "unused", limit: 5 });
    await choose("Regions");
    expect(seen.saved.at(-1)?.queryType).toBe("regions");
    expect(screen.queryByLabelText("Selector")).toBeNull();
  });
});

test("the annotation editor asks for what each source of events needs", async () => {
  const seen = open(AnnotationEditor);
  await fill("Selector", "deploy");
  await choose("PromQL");
  await fill("Expression", "up == bool 0");
  await fill("Text", "{{job}} is down");
  expect(seen.saved.at(-1)).toEqual({
    refId: "A",
    selector: "deploy",
    events: "promql",
    expr: "up == bool 0",
    legendFormat: "{{job}} is down",
  });
  await choose("OpenTSDB annotations");
  expect(screen.queryAllByRole("textbox")).toEqual([]);
});

test("the variable editor starts from nothing, and offers the labels of its selector", async () => {
  const seen = open(VariableEditor, "" as unknown as Query, ["instance", "job"]);
  await fill("Selector", 'up{env="$env"}');
  await pick("Label", "job");
  expect(seen.requests[0]).toMatchObject({
    url: "/api/datasources/uid/halite/resources/labels",
    params: { selector: 'up{env="prod"}' },
  });
  expect(seen.saved.at(-1)).toEqual({ selector: 'up{env="$env"}', label: "job" });
  await choose("Metrics");
  expect(screen.queryByLabelText("Label")).toBeNull();
});
