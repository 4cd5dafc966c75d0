import { InlineFieldRow } from "@grafana/ui";
import React from "react";
import { Choice, CountInput, TextInput } from "./inputs";
import { bind, Expression, Selector, type EditorProps } from "./shared";

export function QueryEditor(props: EditorProps) {
  // An alert rule starts with an empty queryType.
  const type = props.query.queryType ? props.query.queryType : "promql";
  return (
    <>
      <Choice
        label="Query type"
        {...bind(props, "queryType")}
        value={type}
        choices={[
          ["promql", "PromQL"],
          ["rows", "Rows"],
          ["regions", "Regions"],
          ["cardinality", "Cardinality"],
        ]}
      />
      {type === "promql" && <PromQL {...props} />}
      {type === "rows" && <Rows {...props} />}
      {type === "cardinality" && <Cardinality {...props} />}
    </>
  );
}

function PromQL(props: EditorProps) {
  return (
    <>
      <Expression {...props} />
      <InlineFieldRow>
        <Choice
          label="Evaluate"
          {...bind(props, "instant")}
          choices={[
            [false, "Range"],
            [true, "Instant"],
          ]}
        />
        <Choice
          label="Format"
          {...bind(props, "format")}
          choices={[
            ["time_series", "Time series"],
            ["table", "Table"],
          ]}
        />
        <TextInput label="Legend" placeholder="{{label}}" {...bind(props, "legendFormat")} />
        <TextInput label="Minimum step" placeholder={props.datasource.interval} {...bind(props, "interval")} />
      </InlineFieldRow>
    </>
  );
}

function Rows(props: EditorProps) {
  return (
    <>
      <Selector {...props} />
      <InlineFieldRow>
        <Choice
          label="Family"
          {...bind(props, "family")}
          choices={[
            ["samples", "Samples"],
            ["exemplars", "Exemplars"],
            ["notes", "Notes"],
          ]}
        />
        <Choice
          label="Order"
          {...bind(props, "oldestFirst")}
          choices={[
            [false, "Newest first"],
            [true, "Oldest first"],
          ]}
        />
      </InlineFieldRow>
      <InlineFieldRow>
        <CountInput
          label="Versions"
          tooltip="Above 1 adds overwritten values"
          byDefault={1}
          {...bind(props, "versions")}
        />
        <CountInput label="Limit" tooltip="The most cells" byDefault={1000} {...bind(props, "limit")} />
        <TextInput label="Values" placeholder=">= 0.5, < 10" {...bind(props, "valueFilter")} />
        <TextInput label="Salts" tooltip="Those of one region" placeholder="0000-ffff" {...bind(props, "salts")} />
      </InlineFieldRow>
    </>
  );
}

function Cardinality(props: EditorProps) {
  return (
    <>
      <Selector {...props} />
      <InlineFieldRow>
        <Choice
          label="Report"
          {...bind(props, "report")}
          choices={[
            ["metrics", "Metrics"],
            ["labels", "Labels"],
            ["pairs", "Label values"],
            ["labelBytes", "Label sizes"],
            ["growth", "Growth in a day"],
            ["unused", "Never queried"],
          ]}
        />
        <CountInput label="Limit" byDefault={20} {...bind(props, "limit")} />
      </InlineFieldRow>
    </>
  );
}
