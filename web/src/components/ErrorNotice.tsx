import { ApiError } from "../api/client";
import { Notice } from "./Notice";

function adviceFor(error: Error): string {
  if (!(error instanceof ApiError)) return "Reload the page. If it happens again, please report it.";
  if (error.type === "timeout") return "Add label matchers, shorten the range or raise the step.";
  switch (error.status) {
    case 0:
      return "Check that Halite is running and that this machine can reach it.";
    case 400:
      return "Correct it and try again.";
    case 401:
      return "Check them, or ask an operator to run “halite token” for you.";
    case 403:
      return "Sign in as someone who may, or ask an operator for the grant.";
    case 404:
      return "It may have just ended or been removed. Reload the page.";
    case 422:
      return "Change the expression. If it met a limit, add label matchers, aggregate or shorten the range.";
    case 429:
    case 503:
      return "The server is busy, starting or stopping. Try again in a moment.";
    case 502:
      return "Check that Halite is running, and that the proxy passes on every path under this one.";
    case 504:
      return "Narrow the request, or raise the proxy's timeout.";
    default:
      return "The server's log has the details.";
  }
}

/** Says what went wrong, and what to do about it. */
export function ErrorNotice({ error, advice }: { error: Error; advice?: string }) {
  return (
    <Notice tone="bad">
      <strong>{error.message}</strong>
      <p class="muted">{advice ?? adviceFor(error)}</p>
    </Notice>
  );
}
