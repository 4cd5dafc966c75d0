import React from "react";
import { Choice, TextInput } from "./inputs";
import { bind, Expression, Selector, type EditorProps } from "./shared";

export function AnnotationEditor(props: EditorProps) {
  const events = props.query.events ?? "notes";
  return (
    <>
      <Choice
        label="Events"
        {...bind(props, "events")}
        choices={[
          ["notes", "Notes"],
          ["promql", "PromQL"],
          ["opentsdb", "OpenTSDB annotations"],
        ]}
      />
      {events === "notes" && <Selector {...props} />}
      {events === "promql" && (
        <>
          <Expression {...props} />
          <TextInput label="Text" placeholder="{{label}}" {...bind(props, "legendFormat")} />
          <TextInput label="Minimum step" placeholder={props.datasource.interval} {...bind(props, "interval")} />
        </>
      )}
    </>
  );
}
