import { useMutation } from "@tanstack/preact-query";
import { send } from "../../api/client";
import type { QueryInfo } from "../../api/prometheus";
import { useSession } from "../../api/session";
import { useApi } from "../../api/useApi";
import { Card } from "../../components/Card";
import { DataTable, type Column } from "../../components/DataTable";
import { Empty } from "../../components/Empty";
import { ErrorNotice } from "../../components/ErrorNotice";
import { Loaded } from "../../components/Loaded";
import { PageHeader } from "../../components/PageHeader";
import { queryColumns } from "./queryColumns";

export function QueriesPage() {
  const { table } = useSession();
  const list = useApi<Record<"running" | "slow", QueryInfo[]>>({ path: "status/queries" }, { refetchInterval: 1000 });
  const kill = useMutation({
    mutationFn: (id: number) => send({ path: `admin/queries/${id}/kill`, form: {}, table: table.name }),
    onSettled: () => list.refetch(),
  });

  const columns = queryColumns(list.dataUpdatedAt);
  const killColumn: Column<QueryInfo> = {
    name: "Action",
    kind: "number",
    cell: ({ id }) => (
      <button type="button" class="button danger" aria-label={`Kill query ${id}`} onClick={() => kill.mutate(id)}>
        Kill
      </button>
    ),
  };

  return (
    <>
      <PageHeader title="Queries" about="What this server is reading from the table now, and what has been slow." />
      {kill.error && <ErrorNotice error={kill.error} />}
      <Loaded query={list}>
        {({ running, slow }) => (
          <>
            <Card title="Running" note="oldest first">
              {running.length > 0 ? (
                <DataTable columns={table.admin ? [...columns, killColumn] : columns} rows={running} rowKey={idOf} />
              ) : (
                <Empty title="Nothing is running">This list is refreshed every second.</Empty>
              )}
            </Card>
            <Card title="Slow" note="newest first">
              {slow.length > 0 ? (
                <DataTable columns={columns} rows={slow} rowKey={idOf} />
              ) : (
                <Empty title="Nothing has been slow">
                  A query is listed here if it takes longer than <code>--slow-query</code>.
                </Empty>
              )}
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}

const idOf = ({ id }: QueryInfo) => id;
