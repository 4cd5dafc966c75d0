import "./Segmented.css";

interface Props<T> {
  label: string;
  options: readonly T[];
  value: string;
  onChange: (value: T) => void;
}

/** A choice among a few words. */
export function Segmented<T extends string>({ label, options, value, onChange }: Props<T>) {
  return (
    <div class="segmented" role="group" aria-label={label}>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {option.charAt(0).toUpperCase() + option.slice(1)}
        </button>
      ))}
    </div>
  );
}
