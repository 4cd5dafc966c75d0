import { useLayoutEffect, useRef } from "preact/hooks";

/** Lets a long-lived widget call the handlers of the latest render. */
export function useLatest<T>(value: T) {
  const latest = useRef(value);
  useLayoutEffect(() => {
    latest.current = value;
  });
  return latest;
}
