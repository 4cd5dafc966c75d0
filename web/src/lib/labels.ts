import type { Labels } from "../api/prometheus";

// Words that PromQL would not read as a metric's name.
const keywords = /^(inf|nan|atan2|bool|on|ignoring|group_left|group_right)$/i;

const quoteName = (name: string) => (/^[a-zA-Z_]\w*$/.test(name) ? name : JSON.stringify(name));

export const matcher = (name: string, value: string, operator = "=") =>
  quoteName(name) + operator + JSON.stringify(value);

/** Writes labels as a PromQL selector, whatever characters they hold. */
export function selector({ __name__: name, ...others }: Labels): string {
  const matchers = Object.entries(others).map(([label, value]) => matcher(label, value));
  if (name === undefined) return `{${matchers.join(", ")}}`;
  if (!/^[a-zA-Z_:][\w:]*$/.test(name) || keywords.test(name)) {
    return `{${[JSON.stringify(name), ...matchers].join(", ")}}`;
  }
  return matchers.length > 0 ? `${name}{${matchers.join(", ")}}` : name;
}

/** Returns the labels that all of several sets share. */
export function commonLabels([first, ...rest]: Labels[]): Labels {
  if (!first || rest.length === 0) return {};
  return Object.fromEntries(Object.entries(first).filter(([name, value]) => rest.every((set) => set[name] === value)));
}

export const withoutLabels = (labels: Labels, dropped: Labels): Labels =>
  Object.fromEntries(Object.entries(labels).filter(([name]) => !Object.hasOwn(dropped, name)));
