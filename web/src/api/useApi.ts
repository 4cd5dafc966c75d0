import { useQuery, type UseQueryOptions } from "@tanstack/preact-query";
import { fetchData, type Call } from "./client";
import { useSession } from "./session";

/** Makes a call to the chosen table, and again whenever the call changes. */
export function useApi<T>(call: Call, options?: Omit<UseQueryOptions<T>, "queryKey">) {
  const addressed = { ...call, table: useSession().table.name };
  return useQuery<T>({ queryKey: [addressed], queryFn: ({ signal }) => fetchData(addressed, signal), ...options });
}
