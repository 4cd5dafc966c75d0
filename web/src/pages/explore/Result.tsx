import { useMemo, useState } from "preact/hooks";
import { Card } from "../../components/Card";
import { Empty } from "../../components/Empty";
import { Notice } from "../../components/Notice";
import { countOf, formatCount, formatTime } from "../../lib/format";
import { setParams } from "../../lib/route";
import { Graph } from "./Graph";
import { Legend } from "./Legend";
import type { Line } from "./lines";
import { Plan } from "./Plan";
import { ReadingsTable } from "./ReadingsTable";
import type { Answer } from "./useAnswer";
import { windowParams, zoomed, type View } from "./view";

const usualLookback = 300_000;

export function Result({ answer, view, isOld }: { answer: Answer; view: View; isOld: boolean }) {
  const [chosen, setChosen] = useState<string[]>([]);
  const drawn = useMemo(() => (answer.mode === "graph" ? chosenOrAll(answer.lines, chosen) : []), [answer, chosen]);

  return (
    <div class="stack result" aria-busy={isOld}>
      <Notes answer={answer} />
      {answer.mode === "graph" && answer.count > 0 && (
        <Graph
          grid={answer.grid}
          lines={drawn}
          onSelect={(start, end) => setParams({ ...windowParams(start, end, Date.now()), step: undefined })}
          onZoomOut={() => setParams(zoomed(view, 2, Date.now()))}
        />
      )}
      <div class="columns with-aside">
        {answer.count === 0 ? (
          <div class="card">
            <Empty title="No series match">
              Check the metric's name and labels, or look at another time or table. A rate needs two samples in its
              window.
              {answer.mode === "graph" &&
                answer.grid.step > usualLookback &&
                " Steps this long can miss sparse samples: shorten the step, or use last_over_time()."}
            </Empty>
          </div>
        ) : answer.mode === "graph" ? (
          <Legend lines={answer.lines} drawn={drawn} onChoose={setChosen} />
        ) : (
          <Card title={countOf(answer.count, "series", "series")} note={`at ${formatTime(answer.time)}`}>
            <ReadingsTable readings={answer.readings} time={answer.time} />
          </Card>
        )}
        <Plan explanation={answer.explanation} seconds={answer.seconds} noCache={view.noCache} />
      </div>
    </div>
  );
}

function chosenOrAll(lines: Line[], keys: string[]): Line[] {
  const chosen = lines.filter(({ key }) => keys.includes(key));
  return chosen.length > 0 ? chosen : lines;
}

function Notes({ answer: { isCut, count, warnings, infos } }: { answer: Answer }) {
  const cut = `Only the first ${formatCount(count)} series are shown. Add label matchers, aggregate, or use topk().`;
  return (
    <>
      {[...(isCut ? [cut] : []), ...warnings].map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      {infos.map((info) => (
        <Notice key={info} tone="info">
          {info}
        </Notice>
      ))}
    </>
  );
}
