// The whole view is in the URL's fragment, as #/page?name=value, so that the server needs no route for it.
import { useEffect, useState } from "preact/hooks";
import { searchParams } from "../api/client";

export type Params = Record<string, string | undefined>;

function current(): { page: string; params: Params } {
  const [, page = "", search] = /^#?\/?([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { page, params: Object.fromEntries(new URLSearchParams(search)) };
}

export function useRoute() {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = () => setRoute(current());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

/** Returns the URL of a page, in the present table unless the parameters name another. */
export function link(page: string, params: Params = {}): string {
  const search = searchParams({ table: current().params.table, ...params }).toString();
  return search ? `#/${page}?${search}` : `#/${page}`;
}

/** Returns the URL of the present view, with some parameters changed. */
export function linkWith(changes: Params): string {
  const { page, params } = current();
  return link(page, { ...params, ...changes });
}

export function go(url: string) {
  location.hash = url;
}

/** Changes the present view. The browser's Back button undoes it. */
export const setParams = (changes: Params) => go(linkWith(changes));
