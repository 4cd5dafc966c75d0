import type { Explanation } from "../../api/prometheus";
import { Card } from "../../components/Card";
import { Facts } from "../../components/Facts";
import { Meter } from "../../components/Meter";
import { countOf, formatBytes, formatCompact, formatCount, formatPercent, formatSeconds } from "../../lib/format";
import { largest, share } from "../../lib/math";
import { setParams } from "../../lib/route";
import "./Plan.css";

// This stage includes the others of evaluation.
const totalStage = "total evaluation";

interface Props {
  explanation: Explanation;
  seconds: number;
  noCache: boolean;
}

export function Plan({ explanation, seconds, noCache }: Props) {
  const { plan, stages, cachedSteps } = explanation;
  const evaluation = stages.find(({ name }) => name === totalStage)?.seconds;
  const parts = stages.filter(({ name }) => name !== totalStage);
  const longest = largest(parts.map((stage) => stage.seconds));
  return (
    <Card
      title="Plan"
      note={`${evaluation ? `${formatSeconds(evaluation)} to evaluate, ` : ""}${formatSeconds(seconds)} in all`}
    >
      <div class="plan">
        <ol>
          {plan.map((line, i) => (
            <Step key={i} line={line} />
          ))}
        </ol>
        {parts.length > 0 && (
          <ul class="stages" aria-label="Time by stage">
            {parts.map((stage) => (
              <li key={stage.name}>
                <span class="muted">{stage.name}</span>
                <Meter fraction={share(stage.seconds, longest)} color="var(--violet)" />
                <span>{formatSeconds(stage.seconds)}</span>
              </li>
            ))}
          </ul>
        )}
        <Work explanation={explanation} />
        {(cachedSteps > 0 || noCache) && (
          <label class="row muted">
            <input type="checkbox" checked={noCache} onChange={() => setParams({ nocache: noCache ? "" : "1" })} />
            Bypass the step cache
          </label>
        )}
      </div>
    </Card>
  );
}

/** The server writes each line as "where: what". */
function Step({ line }: { line: string }) {
  const [, where, what = line] = /^(.*?): (.*)$/s.exec(line) ?? [];
  return (
    <li class="plan-step">
      <h3>{where}</h3>
      <code>{what.split(/(?={)/).flatMap((part, i) => [<wbr key={i} />, part])}</code>
    </li>
  );
}

function Work({ explanation: { scan, regions, peakBytes } }: { explanation: Explanation }) {
  const cached = formatPercent(share(scan.cachedBlockBytes, scan.blockBytes));
  return (
    <Facts
      facts={[
        ["Scanned", `${formatCompact(scan.samples)} samples of ${countOf(scan.series, "series", "series")}`],
        ["Regions", formatCount(regions)],
        ["Runs", `${formatCount(scan.runsRead)} read, ${formatCount(scan.runsSkipped)} skipped`],
        ["Tiles", `${formatCount(scan.tilesRead)} read, ${formatCount(scan.tilesSkipped)} skipped`],
        ["Blocks", scan.blockBytes > 0 ? `${formatBytes(scan.blockBytes)}, ${cached} cached` : "none"],
        ["Peak memory", formatBytes(peakBytes)],
      ]}
    />
  );
}
