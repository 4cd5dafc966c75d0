import { useQuery } from "@tanstack/preact-query";
import type { Table } from "../../api/admin";
import { fetchData } from "../../api/client";
import { useSession, type Identity } from "../../api/session";
import { Empty } from "../../components/Empty";
import { Loaded } from "../../components/Loaded";
import { PageHeader } from "../../components/PageHeader";
import { Families } from "./Families";
import { Limits } from "./Limits";
import { Retention } from "./Retention";
import { TableList } from "./TableList";

/** Describes the tables that the user administers. Only an operator may ask for all at once. */
function describeTables({ operator, tables }: Identity, signal: AbortSignal): Promise<Table[]> {
  if (operator) return fetchData({ path: "admin/tables" }, signal);
  const names = tables.filter(({ admin }) => admin).map(({ name }) => name);
  return Promise.all(names.map((table) => fetchData<Table>({ path: `admin/tables/${table}`, table }, signal)));
}

export function TablesPage() {
  const { identity, table } = useSession();
  const query = useQuery({
    queryKey: ["tables", identity],
    queryFn: ({ signal }) => describeTables(identity, signal),
    refetchInterval: 5000,
  });

  return (
    <>
      <PageHeader title="Tables" about="Each table is one tenant, with its own series, retention and limits." />
      <Loaded query={query}>
        {(tables) => {
          const chosen = tables.find(({ name }) => name === table.name);
          return (
            <>
              <TableList described={tables} />
              {chosen ? (
                <>
                  <Limits table={chosen} />
                  <div class="columns">
                    <Retention table={chosen} />
                    <Families table={chosen} />
                  </div>
                </>
              ) : (
                <Empty title={`The settings of “${table.name}” need the admin grant`}>Ask an operator for it.</Empty>
              )}
            </>
          );
        }}
      </Loaded>
    </>
  );
}
