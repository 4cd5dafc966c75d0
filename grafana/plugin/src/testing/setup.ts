import { cleanup, configure } from "@testing-library/react";
import { createRequire } from "node:module";
import { afterEach } from "vitest";

afterEach(cleanup);
configure({ asyncUtilTimeout: 30_000 });

// eslint-disable-next-line @typescript-eslint/no-deprecated -- Node has no other hook for a required style sheet
createRequire(import.meta.url).extensions[".css"] = () => undefined;

// Grafana's packages use parts of a browser that jsdom lacks.
class Observer {
  observe() {}
  unobserve() {}
  disconnect() {}
}
Object.assign(globalThis, {
  ResizeObserver: Observer,
  IntersectionObserver: Observer,
  matchMedia: () => ({ matches: false, addEventListener() {}, removeEventListener() {} }),
});
Object.assign(HTMLCanvasElement.prototype, { getContext: () => ({ measureText: () => ({ width: 100 }) }) });
// A list draws only the options that it has room for.
for (const side of ["clientWidth", "clientHeight"]) {
  Object.defineProperty(HTMLElement.prototype, side, { value: 400 });
}
