import { CircleAlert, Info, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import "./Notice.css";

const icons = { info: Info, warn: TriangleAlert, bad: CircleAlert };

export function Notice({ tone, children }: { tone: keyof typeof icons; children: ComponentChildren }) {
  const Icon = icons[tone];
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon size={16} />
      <div>{children}</div>
    </div>
  );
}
