import { serverUrl } from "../../api/address";
import { useSession } from "../../api/session";
import { Card } from "../../components/Card";
import { Notice } from "../../components/Notice";
import { PageHeader } from "../../components/PageHeader";
import { Snippet } from "../../components/Snippet";
import logo from "../../styles/logo.svg";
import { recipes } from "./recipes";
import "./Welcome.css";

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
      <div class="welcome">
        <img src={logo} alt="" width={48} height={48} />
        <h2>Ready for the first sample</h2>
        <p class="muted">
          The table “{table.name}” is empty. Send it metrics in any of these ways, and they will appear here.
        </p>
      </div>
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
            <div class="recipe padded">
              <Snippet>{text}</Snippet>
            </div>
          </Card>
        ))}
      </div>
    </>
  );
}
