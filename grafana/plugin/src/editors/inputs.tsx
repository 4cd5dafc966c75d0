import { Combobox, InlineField, Input, RadioButtonGroup, TextArea } from "@grafana/ui";
import React, { useId, useState, type KeyboardEvent } from "react";

const labelWidth = 16;

interface Props<T> {
  label: string;
  tooltip?: string;
  value: T | undefined;
  onChange: (value: T) => void;
}

/** Holds what is being typed until the field is left, so that half a query is never run. */
function useDraft(saved: string, save: (text: string) => void) {
  const [draft, setDraft] = useState<string>();
  const commit = () => {
    if (draft !== undefined && draft !== saved) {
      save(draft);
    }
    setDraft(undefined);
  };
  return {
    value: draft ?? saved,
    onChange: (event: { currentTarget: { value: string } }) => setDraft(event.currentTarget.value),
    onBlur: commit,
    onKeyDown: (event: KeyboardEvent) => {
      if (event.key === "Enter" && (event.shiftKey || event.currentTarget instanceof HTMLInputElement)) {
        event.preventDefault();
        commit();
      }
    },
  };
}

export function TextInput({ label, tooltip, value, onChange, placeholder }: Props<string> & { placeholder?: string }) {
  return (
    <InlineField label={label} tooltip={tooltip} labelWidth={labelWidth}>
      <Input id={useId()} width={24} placeholder={placeholder} {...useDraft(value ?? "", onChange)} />
    </InlineField>
  );
}

export function CodeInput({ label, tooltip, value, onChange, placeholder }: Props<string> & { placeholder: string }) {
  const draft = useDraft(value ?? "", onChange);
  return (
    <InlineField label={label} tooltip={tooltip} labelWidth={labelWidth} grow shrink>
      <TextArea
        id={useId()}
        rows={draft.value.split("\n").length}
        placeholder={placeholder}
        spellCheck={false}
        style={{ fontFamily: "monospace", minHeight: 32 }}
        {...draft}
      />
    </InlineField>
  );
}

/** Reads what was typed for a count. Anything but a whole number above 0 stands for the default. */
export function countOf(text: string): number | undefined {
  const n = Number(text);
  return Number.isSafeInteger(n) && n > 0 ? n : undefined;
}

export function CountInput({ label, tooltip, value, onChange, byDefault }: CountProps) {
  const draft = useDraft(value?.toString() ?? "", (text) => onChange(countOf(text)));
  return (
    <InlineField label={label} tooltip={tooltip} labelWidth={labelWidth}>
      <Input id={useId()} width={12} type="number" min={1} placeholder={String(byDefault)} {...draft} />
    </InlineField>
  );
}

type CountProps = Props<number | undefined> & { byDefault: number };

/** The first of the choices is the default. */
export function Choice<T>({ label, tooltip, value, onChange, choices }: Props<T> & { choices: [T, string][] }) {
  return (
    <InlineField label={label} tooltip={tooltip} labelWidth={labelWidth}>
      <RadioButtonGroup
        aria-label={label}
        options={choices.map(([value, label]) => ({ value, label }))}
        value={value ?? choices[0]?.[0]}
        onChange={onChange}
      />
    </InlineField>
  );
}

type PickerProps = Props<string> & { placeholder?: string; suggest: (search: string) => Promise<string[]> };

export function NamePicker({ label, tooltip, value, onChange, placeholder, suggest }: PickerProps) {
  return (
    <InlineField label={label} tooltip={tooltip} labelWidth={labelWidth}>
      <Combobox
        id={useId()}
        width={32}
        placeholder={placeholder}
        createCustomValue
        isClearable
        options={async (search) => (await suggest(search)).map((name) => ({ value: name }))}
        value={value ? value : null}
        onChange={(option) => onChange(option?.value ?? "")}
      />
    </InlineField>
  );
}
