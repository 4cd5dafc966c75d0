import {
  acceptCompletion,
  autocompletion,
  closeBrackets,
  closeBracketsKeymap,
  closeCompletion,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, insertNewlineAndIndent } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { PromQLExtension } from "@prometheus-io/codemirror-promql";
import { serverUrl } from "../../api/address";
import { headersFor } from "../../api/client";

const highlighting = HighlightStyle.define([
  { tag: [tags.function(tags.variableName), tags.operatorKeyword], color: "var(--violet)" },
  { tag: [tags.modifier, tags.logicOperator], color: "var(--accent)" },
  { tag: tags.labelName, color: "var(--teal)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: tags.number, color: "var(--warn)" },
  { tag: [tags.comment, tags.operator, tags.paren, tags.brace, tags.squareBracket], color: "var(--muted)" },
]);

interface Handlers {
  onEdit: (text: string) => void;
  onRun: (text: string) => void;
}

export function promqlExtensions(table: string, { onEdit, onRun }: Handlers): Extension {
  const promql = new PromQLExtension().setComplete({ remote: { url: serverUrl, requestHeaders: headersFor(table) } });
  const nonce = document.querySelector<HTMLElement>("meta[property=csp-nonce]")?.nonce ?? "";

  function run(view: EditorView) {
    closeCompletion(view);
    onRun(view.state.doc.toString());
    return true;
  }

  return [
    EditorView.cspNonce.of(nonce),
    EditorView.lineWrapping,
    EditorView.contentAttributes.of({ "aria-label": "PromQL expression" }),
    EditorView.updateListener.of((update) => update.docChanged && onEdit(update.state.doc.toString())),
    placeholder("Type a PromQL expression"),
    // Nothing is chosen until an arrow key is pressed, so that Enter runs what was typed.
    autocompletion({ selectOnOpen: false, icons: false }),
    keymap.of([
      { key: "Enter", run, shift: insertNewlineAndIndent },
      { key: "Mod-Enter", run },
      { key: "Tab", run: acceptCompletion },
      ...closeBracketsKeymap,
      ...defaultKeymap,
      ...historyKeymap,
    ]),
    history(),
    closeBrackets(),
    bracketMatching(),
    syntaxHighlighting(highlighting),
    promql.asExtension(),
  ];
}
