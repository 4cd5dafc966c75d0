import type { Table } from "../../api/admin";
import { useApi } from "../../api/useApi";
import { Card } from "../../components/Card";
import { Facts } from "../../components/Facts";

export function Retention({ table: { name, schema } }: { table: Table }) {
  const { retention, rules = [], downsample } = schema;
  const inForce = useApi<{ storageRetention: string }>({ path: "status/runtimeinfo" }).data?.storageRetention;
  return (
    <Card title="Retention" note={name}>
      <div class="stack padded">
        <Facts
          facts={[
            [
              "Samples are kept",
              retention ? `for ${retention}` : inForce === "" ? "forever" : inForce && `for ${inForce}`,
            ],
            ...rules.map((rule): [string, string] => [`Those of ${rule.selector}`, `for ${rule.retention}`]),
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
