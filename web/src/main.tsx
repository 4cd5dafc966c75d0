import "@fontsource-variable/inter";
import "@fontsource-variable/jetbrains-mono";
import "./styles/tokens.css";
import "./styles/base.css";
import "./styles/controls.css";

import { QueryClientProvider } from "@tanstack/preact-query";
import { render } from "preact";
import { cache } from "./api/cache";
import { App } from "./shell/App";

render(
  <QueryClientProvider client={cache}>
    <App />
  </QueryClientProvider>,
  document.body,
);
