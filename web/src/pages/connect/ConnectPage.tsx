import { serverUrl } from "../../api/address";
import { useSession } from "../../api/session";
import { Card } from "../../components/Card";
import { Empty } from "../../components/Empty";
import { Notice } from "../../components/Notice";
import { PageHeader } from "../../components/PageHeader";
import { Snippet } from "../../components/Snippet";
import { recipes } from "./recipes";

export function ConnectPage() {
  const { table } = useSession();
  return (
    <>
      <PageHeader title="Connect" about={`Send metrics to the table “${table.name}”, and read them in Grafana.`} />
      <Recipes />
    </>
  );
}

/** What a table shows until it has data. */
export function Welcome() {
  const { table } = useSession();
  return (
    <>
      <Empty title={`The table “${table.name}” is waiting for its first sample`}>
        Send some in one of the ways below. They will appear here as they arrive.
      </Empty>
      <Recipes />
    </>
  );
}

function Recipes() {
  const { identity, table } = useSession();
  return (
    <>
      {identity.canSignIn && (
        <Notice tone="info">
          Each client needs a token. An operator makes one with{" "}
          <code>halite token NAME --auth-file FILE --write {table.name}</code>, or with <code>--read</code> for Grafana.
        </Notice>
      )}
      <div class="columns">
        {recipes(serverUrl, table.name, identity.canSignIn).map(({ title, where, text }) => (
          <Card key={title} title={title} note={where}>
            <div class="padded">
              <Snippet>{text}</Snippet>
            </div>
          </Card>
        ))}
      </div>
    </>
  );
}
