import { Check, Copy } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import "./Snippet.css";

export function Snippet({ children: text }: { children: string }) {
  const block = useRef<HTMLPreElement>(null);
  const [outcome, setOutcome] = useState<"Copied" | "Press Ctrl+C">();

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      // A page that came over plain HTTP from another machine has no clipboard.
      if (block.current) getSelection()?.selectAllChildren(block.current);
      setOutcome("Press Ctrl+C");
    }
  }

  return (
    <div class="snippet">
      <pre ref={block}>{text}</pre>
      <button type="button" class="button quiet" onClick={() => void copy()} onBlur={() => setOutcome(undefined)}>
        {outcome === "Copied" ? <Check size={14} /> : <Copy size={14} />}
        <span aria-live="polite">{outcome ?? "Copy"}</span>
      </button>
    </div>
  );
}
