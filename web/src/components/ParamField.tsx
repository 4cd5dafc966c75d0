import { setParams } from "../lib/route";
import { useDraft } from "../lib/useDraft";

interface Props {
  name: string;
  value?: string;
  label: string;
  placeholder: string;
  class: string;
  /** Returns what is wrong with a text that is not empty. */
  check?: (text: string) => string | undefined;
  /** Returns the parameter for a text that has passed the check, if the two differ. */
  toParam?: (text: string) => string;
}

/** A text field for one of the URL's parameters, which it sets at Enter or on leaving. */
export function ParamField({ name, value = "", label, check, toParam = String, ...attributes }: Props) {
  const [text, setText] = useDraft(value);
  return (
    <input
      {...attributes}
      aria-label={label}
      spellcheck={false}
      autocomplete="off"
      value={text}
      onInput={({ currentTarget: input }) => {
        setText(input.value);
        input.setCustomValidity(input.value.trim() && (check?.(input.value) ?? ""));
      }}
      onChange={({ currentTarget: input }) => {
        const entered = input.value.trim();
        if (input.reportValidity()) setParams({ [name]: entered && toParam(entered) });
      }}
    />
  );
}
