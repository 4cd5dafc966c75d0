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
}

/** A text field for one of the URL's parameters, which it sets at Enter or on leaving. */
export function ParamField({ name, value = "", label, check, ...attributes }: Props) {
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
        input.setCustomValidity(input.value && (check?.(input.value) ?? ""));
      }}
      onChange={({ currentTarget: input }) => input.reportValidity() && setParams({ [name]: input.value.trim() })}
    />
  );
}
