import type { Labels } from "../api/prometheus";

// Words that PromQL would not read as a metric's name.
const keywords = /^(inf|nan|atan2|bool|on|ignoring|group_left|group_right)$/i;

// PromQL refuses a bare replacement character, which a sender's mangled text often has.
const quote = (text: string) => JSON.stringify(text).replaceAll("\ufffd", "\\ufffd");

const quoteName = (name: string) => (/^[a-zA-Z_]\w*$/.test(name) ? name : quote(name));

export const matcher = (name: string, value: string, operator = "=") => quoteName(name) + operator + quote(value);

/** Writes labels as a PromQL selector, whatever characters they hold. */
export function selector({ __name__: name, ...others }: Labels): string {
  const matchers = Object.entries(others).map(([label, value]) => matcher(label, value));
  if (name === undefined) return `{${matchers.join(", ")}}`;
  if (!/^[a-zA-Z_:][\w:]*$/.test(name) || keywords.test(name)) {
    return `{${[quote(name), ...matchers].join(", ")}}`;
  }
  return matchers.length > 0 ? `${name}{${matchers.join(", ")}}` : name;
}

/** Adds a matcher to a selector, which may be blank. */
export function narrowed(outer: string, extra: string): string {
  const [, name, inner = ""] = /^([\w:]+)?\s*(?:\{(.*)\})?$/s.exec(outer.trim()) ?? [];
  // PromQL takes a second matcher on the name only if the first is between the braces too.
  const matchers = [name && matcher("__name__", name), inner.trim().replace(/,$/, "")].filter(Boolean).join(", ");
  return `{${matchers.split(", ").includes(extra) ? matchers : [matchers, extra].filter(Boolean).join(", ")}}`;
}

/** Returns the labels that all of several sets share. */
export function commonLabels([first, ...rest]: Labels[]): Labels {
  if (!first || rest.length === 0) return {};
  return Object.fromEntries(Object.entries(first).filter(([name, value]) => rest.every((set) => set[name] === value)));
}

export const withoutLabels = (labels: Labels, dropped: Labels): Labels =>
  Object.fromEntries(Object.entries(labels).filter(([name]) => !Object.hasOwn(dropped, name)));
