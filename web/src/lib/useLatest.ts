import { useLayoutEffect, useRef } from "preact/hooks";

/** Lets a long-lived widget call the handlers of the latest render. */
export function useLatest<T>(value: T) {
  const latestRef = useRef(value);
  useLayoutEffect(() => {
    latestRef.current = value;
  });
  return latestRef;
}
