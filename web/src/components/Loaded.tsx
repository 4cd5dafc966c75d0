import type { ComponentChildren } from "preact";
import { ErrorNotice } from "./ErrorNotice";
import "./Empty.css";

interface Props<T> {
  query: { data: T | undefined; error: Error | null };
  children: (data: T) => ComponentChildren;
}

/** Shows a call's data once it has come. If a refresh fails, the last data stays under the error. */
export function Loaded<T>({ query: { data, error }, children }: Props<T>) {
  return (
    <>
      {error && <ErrorNotice error={error} />}
      {data !== undefined ? children(data) : !error && <p class="empty loading">Loading…</p>}
    </>
  );
}
