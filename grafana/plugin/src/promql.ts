const escapes: Record<string, string> = { "\\": "\\\\", '"': '\\"', "'": "\\x27", "\n": "\\n", "\ufffd": "\\ufffd" };

/** Makes text safe between either kind of quote. PromQL refuses a bare replacement character. */
function escapeString(text: string): string {
  return text.replace(/[\\"'\n\ufffd]/g, (found) => escapes[found] ?? found);
}

/** Writes a dashboard variable's value. One that may have several becomes a regular expression, for `=~`. */
export function formatVariable(value: unknown, variable?: { multi?: boolean; includeAll?: boolean }): string {
  if (!Array.isArray(value) && !variable?.multi && !variable?.includeAll) {
    return escapeString(String(value));
  }
  const patterns = [value].flat().map((one) => String(one).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return escapeString(patterns.length === 1 ? patterns.join("") : `(${patterns.join("|")})`);
}

const reservedWord = /^(inf|nan|on|ignoring|bool|atan2|group_left|group_right)$/i;

/** Returns the selector of a metric, which is quoted if it has a name such as sys.cpu.user. */
export function selectorOf(metric: string): string {
  return /^[a-z_:][\w:]*$/i.test(metric) && !reservedWord.test(metric) ? metric : `{"${escapeString(metric)}"}`;
}
