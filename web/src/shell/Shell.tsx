import { useEffect, useErrorBoundary } from "preact/hooks";
import { defaultTable, tableInPath } from "../api/address";
import { SessionContext, useSession, type Identity } from "../api/session";
import { Empty } from "../components/Empty";
import { ErrorNotice } from "../components/ErrorNotice";
import { useRoute, type Params } from "../lib/route";
import { pages, type Page } from "./pages";
import { ServerAlerts } from "./ServerAlerts";
import { TopBar, type TopBarActions } from "./TopBar";

function firstTable({ tables }: Identity): string {
  const readable = tables.filter((table) => table.read);
  return (readable.find(({ name }) => name === defaultTable) ?? readable[0] ?? tables[0])?.name ?? defaultTable;
}

export function Shell({ identity, ...actions }: { identity: Identity } & TopBarActions) {
  const { page: path, params } = useRoute();
  const page = pages.find((candidate) => candidate.path === path) ?? pages[0];
  const tableName = params.table ?? tableInPath ?? firstTable(identity);
  const table = identity.tables.find(({ name }) => name === tableName);

  useEffect(() => {
    document.title = `${params.q ?? page.title} · Halite`;
  }, [page, params.q]);

  return (
    <>
      <TopBar identity={identity} page={page} tableName={tableName} {...actions} />
      <main class="stack page">
        {table ? (
          <SessionContext.Provider value={{ identity, table }}>
            <ServerAlerts />
            <Content key={`${page.path} ${table.name}`} page={page} params={params} />
          </SessionContext.Provider>
        ) : (
          <Empty title={`No table “${tableName}”`}>
            It does not exist, or you have no grant on it. Choose another above, or ask an operator, who can run{" "}
            <code>halite table create</code>.
          </Empty>
        )}
      </main>
    </>
  );
}

function Content({ page: { needs, view: View }, params }: { page: Page; params: Params }) {
  const { identity, table } = useSession();
  const [fault] = useErrorBoundary(console.error) as [Error | undefined, unknown];
  if (fault) return <ErrorNotice error={fault} />;
  if (!needs || table[needs]) return <View params={params} />;
  return (
    <Empty title={`This page needs the ${needs} grant on “${table.name}”`}>
      {identity.canSignIn
        ? "Sign in as someone who has it, or ask an operator to add it to the auth file."
        : "Open Halite through localhost on its own machine, or start it with --auth-file and sign in."}
    </Empty>
  );
}
