import type { Region, Server } from "../../api/admin";
import { useStatus } from "../../api/useStatus";
import { Badge } from "../../components/Badge";
import { Card } from "../../components/Card";
import { Segmented } from "../../components/Segmented";
import { countOf } from "../../lib/format";
import { cssPercent, largest, share } from "../../lib/math";
import { formatSpan, isServing, saltCount } from "../../lib/regions";
import { link, setParams } from "../../lib/route";
import { measureNames, measures, shade, type Measure, type MeasureName } from "./measures";
import { SaltAxis } from "./SaltAxis";
import "./Regions.css";

interface Props {
  regions: Region[];
  measureName: MeasureName;
  chosen: number;
}

/** The hash space from left to right, with a lane for each server. */
export function RegionMap({ regions, measureName, chosen }: Props) {
  const { servers = [] } = useStatus();
  const measure: Measure = measures[measureName];
  const peak = largest(regions.map(measure.of));
  const owners = [...new Set([...servers.map(({ address }) => address), ...regions.map(({ owner }) => owner)])].sort();

  return (
    <Card
      title="Hash space"
      note="by server"
      actions={
        <Segmented label="Colour by" options={measureNames} value={measureName} onChange={(by) => setParams({ by })} />
      }
    >
      <div class="region-map padded">
        {owners.map((owner) => {
          const held = regions.filter((region) => region.owner === owner);
          const name = owner ?? (held[0]?.state === "unassigned" ? "No server" : "This server");
          return (
            <div key={name} class="lane" role="group" aria-label={name}>
              <LaneName name={name} count={held.length} server={servers.find(({ address }) => address === owner)} />
              <div class="track">
                {held.map((region) => (
                  <Block
                    key={region.id}
                    region={region}
                    measure={measure}
                    peak={peak}
                    isChosen={region.id === chosen}
                  />
                ))}
              </div>
            </div>
          );
        })}
        <SaltAxis direction="across" />
      </div>
      {regions
        .filter(({ id }) => id === chosen)
        .map((region) => (
          <Chosen key={region.id} region={region} />
        ))}
    </Card>
  );
}

function Chosen({ region }: { region: Region }) {
  return (
    <p class="row chosen-region">
      <b>Region {region.id}</b>
      <code>{formatSpan(region.span)}</code>
      {Object.entries(measures).map(([name, { of, format }]) => (
        <span key={name}>
          <span class="muted">{name}</span> {isServing(region) ? format(of(region)) : "–"}
        </span>
      ))}
      <a href={link("rows", { salts: formatSpan(region.span) })}>Browse its rows</a>
    </p>
  );
}

function LaneName({ name, count, server }: { name: string; count: number; server?: Server }) {
  return (
    <div>
      <h3>{name}</h3>
      <span class="muted">{countOf(count, "region")}</span> {server?.master && <Badge tone="info">master</Badge>}{" "}
      {server && server.state !== "active" && <Badge tone="warn">{server.state}</Badge>}
    </div>
  );
}

function Block(props: { region: Region; measure: Measure; peak: number; isChosen: boolean }) {
  const { region, measure, peak, isChosen } = props;
  const { id, span, state } = region;
  const value = measure.format(measure.of(region));
  const fraction = share(measure.of(region), peak);
  const description = `Region ${id}, ${formatSpan(span)}, ${isServing(region) ? value : state}`;
  return (
    <button
      type="button"
      class={isServing(region) ? "block" : "block unwell"}
      title={description}
      aria-label={description}
      aria-pressed={isChosen}
      onClick={() => setParams({ region: isChosen ? undefined : String(id) })}
      style={{
        left: cssPercent(span.first / saltCount),
        width: cssPercent((span.last + 1 - span.first) / saltCount),
        "--shade": shade(measure, 0.08 + 0.4 * fraction),
        "--color": measure.color,
        "--level": cssPercent(fraction),
      }}
    >
      <span>#{id}</span>
      {isServing(region) && <b>{value}</b>}
    </button>
  );
}
