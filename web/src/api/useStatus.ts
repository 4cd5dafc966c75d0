import type { Status } from "./admin";
import { useSession } from "./session";
import { useApi } from "./useApi";

/** The state of all servers. It is empty until it has come, and for anyone but an operator. */
export function useStatus(): Status {
  const enabled = useSession().identity.operator;
  return useApi<Status>({ path: "admin/status" }, { enabled, refetchInterval: 10_000 }).data ?? {};
}
