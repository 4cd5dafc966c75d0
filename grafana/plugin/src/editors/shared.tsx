import type { QueryEditorProps } from "@grafana/data";
import { InlineFieldRow } from "@grafana/ui";
import React from "react";
import type { DataSource } from "../DataSource";
import { selectorOf } from "../promql";
import type { Query, Settings } from "../types";
import { CodeInput, NamePicker } from "./inputs";

export type EditorProps = QueryEditorProps<DataSource, Query, Settings>;

/** Saves a change to the query, and runs it. */
export function change({ query, onChange, onRunQuery }: EditorProps, changes: Partial<Query>) {
  onChange({ ...query, ...changes });
  onRunQuery();
}

/** Returns the props that tie an input to one field of the query. */
export function bind<K extends keyof Query>(props: EditorProps, field: K) {
  return { value: props.query[field], onChange: (value: Query[K]) => change(props, { [field]: value }) };
}

export function Expression(props: EditorProps) {
  const expr = props.query.expr ?? "";
  return (
    <InlineFieldRow>
      <CodeInput
        label="Expression"
        tooltip="PromQL. Shift+Enter runs it."
        placeholder="sum by (job) (rate(http_requests_total[$__rate_interval]))"
        {...bind(props, "expr")}
      />
      <MetricPicker {...props} label="Add metric" onPick={(metric) => change(props, { expr: expr + metric })} />
    </InlineFieldRow>
  );
}

export function Selector(props: EditorProps) {
  return (
    <InlineFieldRow>
      <CodeInput
        label="Selector"
        tooltip='Series as in PromQL, such as up{job="api"}'
        placeholder="All series"
        {...bind(props, "selector")}
      />
      <MetricPicker {...props} label="Use metric" onPick={(selector) => change(props, { selector })} />
    </InlineFieldRow>
  );
}

function MetricPicker({ datasource, range, label, onPick }: MetricPickerProps) {
  return (
    <NamePicker
      label={label}
      placeholder="Search"
      value={undefined}
      suggest={(search) => datasource.suggest("metrics", search, range)}
      onChange={(metric) => {
        if (metric) onPick(selectorOf(metric));
      }}
    />
  );
}

type MetricPickerProps = EditorProps & { label: string; onPick: (selector: string) => void };
