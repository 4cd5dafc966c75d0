import React from "react";
import { Choice, NamePicker } from "./inputs";
import { bind, Expression, Selector, type EditorProps } from "./shared";

export function VariableEditor(given: EditorProps) {
  // A new variable's query is an empty string, and Grafana runs a changed one by itself.
  const props = { ...given, query: { ...given.query }, onRunQuery: () => undefined };
  const { datasource, range, query } = props;
  const list = query.list ?? "values";
  return (
    <>
      <Choice
        label="List"
        {...bind(props, "list")}
        choices={[
          ["values", "Label values"],
          ["labels", "Label names"],
          ["metrics", "Metrics"],
          ["result", "Query result"],
        ]}
      />
      {list === "result" ? <Expression {...props} /> : <Selector {...props} />}
      {(list === "values" || list === "result") && (
        <NamePicker
          label="Label"
          suggest={(search) => datasource.suggest("labels", search, range, list === "values" ? query.selector : "")}
          {...bind(props, "label")}
        />
      )}
    </>
  );
}
