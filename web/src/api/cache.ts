import { QueryCache, QueryClient } from "@tanstack/preact-query";
import { isUnauthorized } from "./client";

export const identityKey = ["identity"];

export const cache: QueryClient = new QueryClient({
  defaultOptions: {
    // A server on this machine answers even when the browser believes that it is offline.
    queries: { networkMode: "always", retry: false, refetchOnWindowFocus: false, gcTime: 60_000 },
    mutations: { networkMode: "always" },
  },
  queryCache: new QueryCache({
    // A token may be revoked at any time. Asking who we are then leads to the sign-in form.
    onError(error, query) {
      if (isUnauthorized(error) && query.queryKey !== identityKey) {
        void cache.invalidateQueries({ queryKey: identityKey });
      }
    },
  }),
});
