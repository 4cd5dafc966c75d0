import { ChevronLeft, ChevronRight, ZoomIn, ZoomOut } from "lucide-preact";
import { useState } from "preact/hooks";
import { IconButton } from "../../components/IconButton";
import { ParamField } from "../../components/ParamField";
import { Segmented } from "../../components/Segmented";
import { formatDuration, parseDuration } from "../../lib/duration";
import { formatTime, formatZone } from "../../lib/format";
import { setParams, type Params } from "../../lib/route";
import { isoTime, parseTime } from "../../lib/time";
import { automaticStep, panned, zoomed, type View } from "./view";

const ranges = ["5m", "1h", "6h", "1d", "7d", "30d"];
const refreshes = ["5s", "30s", "5m"];

const checkDuration = (text: string) => (parseDuration(text) ? undefined : "Write a duration, such as 90s or 1h30m.");

export function Toolbar({ view, params }: { view: View; params: Params }) {
  const range = formatDuration(view.range);
  const refresh = view.refresh ? formatDuration(view.refresh) : "";
  return (
    <div class="row toolbar">
      <Segmented label="View" options={["graph", "table"]} value={view.mode} onChange={(v) => setParams({ view: v })} />
      {view.mode === "graph" && (
        <>
          <div class="row">
            <Segmented
              label="Range"
              options={ranges}
              value={range}
              onChange={(chosen) => setParams({ range: chosen, step: undefined })}
            />
            <ParamField
              name="range"
              value={ranges.includes(range) ? "" : range}
              label="Other range"
              placeholder="Other"
              class="field duration"
              check={checkDuration}
            />
          </div>
          <div>
            <IconButton icon={ChevronLeft} label="Earlier" onClick={() => setParams(panned(view, -0.5, Date.now()))} />
            <IconButton icon={ZoomOut} label="Zoom out" onClick={() => setParams(zoomed(view, 2, Date.now()))} />
            <IconButton icon={ZoomIn} label="Zoom in" onClick={() => setParams(zoomed(view, 0.5, Date.now()))} />
            <IconButton icon={ChevronRight} label="Later" onClick={() => setParams(panned(view, 0.5, Date.now()))} />
          </div>
        </>
      )}
      <EndField label={view.mode === "graph" ? "Until" : "At"} end={view.end} />
      {view.mode === "graph" && (
        <label class="labelled">
          Step
          <ParamField
            name="step"
            value={params.step}
            label="Step"
            placeholder={formatDuration(automaticStep(view.range))}
            class="field duration"
            check={checkDuration}
          />
        </label>
      )}
      <label class="labelled refresh">
        Refresh
        <select value={refresh} onChange={(e) => setParams({ refresh: e.currentTarget.value })}>
          <option value="">Off</option>
          {[...new Set([...refreshes, refresh])].filter(Boolean).map((interval) => (
            <option key={interval}>{interval}</option>
          ))}
        </select>
      </label>
    </div>
  );
}

function EndField({ label, end }: { label: string; end?: number }) {
  const [opened] = useState(Date.now);
  return (
    <div class="row">
      <label class="labelled">
        {label}
        <ParamField
          name="end"
          value={end === undefined ? "" : formatTime(end)}
          label={label}
          placeholder="now"
          class="field time"
          check={(text) => (parseTime(text) === undefined ? "Write a time, such as 2026-03-01 14:30." : undefined)}
          toParam={(text) => isoTime(parseTime(text) ?? 0)}
        />
      </label>
      <span class="muted">{formatZone(end ?? opened)}</span>
      {end !== undefined && (
        <button type="button" class="button" onClick={() => setParams({ end: undefined })}>
          Now
        </button>
      )}
    </div>
  );
}
