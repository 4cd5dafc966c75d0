import type { Table } from "../../api/admin";
import { useApi } from "../../api/useApi";
import { Card } from "../../components/Card";
import { Facts } from "../../components/Facts";

export function Retention({ table: { name, schema } }: { table: Table }) {
  const { rules = [], downsample } = schema;
  // The server works out which of the family's TTL, the table's retention and its own is in force.
  const info = useApi<{ storageRetention: string }>({ path: "status/runtimeinfo" }, { refetchInterval: 5000 }).data;
  return (
    <Card title="Retention" note={name}>
      <div class="stack padded">
        <Facts
          facts={[
            ["Samples are kept", info && (info.storageRetention ? `for ${info.storageRetention}` : "forever")],
            ...rules.map((rule): [string, string] => [`Those of ${rule.selector}`, `for at most ${rule.retention}`]),
            ["Downsampling", downsample ? `to ${downsample.interval} after ${downsample.after}` : "off"],
          ]}
        />
        <p class="muted">
          Change these with <code>halite table alter {name}</code>.
        </p>
      </div>
    </Card>
  );
}
