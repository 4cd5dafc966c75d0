import "./Notice.css";

export type Tone = "plain" | "good" | "info" | "warn" | "bad";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: string }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}
