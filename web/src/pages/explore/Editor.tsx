import { EditorView } from "@codemirror/view";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useSession } from "../../api/session";
import { useLatest } from "../../lib/useLatest";
import { promqlExtensions } from "./editorSetup";
import "./Editor.css";

interface Props {
  text: string;
  onEdit: (text: string) => void;
  onRun: (text: string) => void;
}

export function Editor(props: Props) {
  const table = useSession().table.name;
  const host = useRef<HTMLDivElement>(null);
  const editorRef = useRef<EditorView>(null);
  const latest = useLatest(props);

  useLayoutEffect(() => {
    if (!host.current) return undefined;
    const view = new EditorView({
      parent: host.current,
      doc: latest.current.text,
      extensions: promqlExtensions(table, {
        onEdit: (text) => latest.current.onEdit(text),
        onRun: (text) => latest.current.onRun(text),
      }),
    });
    editorRef.current = view;
    if (latest.current.text === "") view.focus();

    function focusAtSlash(event: KeyboardEvent) {
      if (event.key !== "/" || view.hasFocus || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      view.focus();
    }
    addEventListener("keydown", focusAtSlash);
    return () => {
      removeEventListener("keydown", focusAtSlash);
      view.destroy();
    };
  }, [table, latest]);

  useLayoutEffect(() => {
    const view = editorRef.current;
    if (view && view.state.doc.toString() !== props.text) {
      view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: props.text } });
    }
  }, [props.text]);

  return <div ref={host} class="editor" />;
}
