import { useStatus } from "../api/useStatus";
import { Notice } from "../components/Notice";
import { countOf } from "../lib/format";

/** Whatever an operator should know on every page. */
export function ServerAlerts() {
  const { readOnly, clock, unservedRegions, noLease } = useStatus();
  const alerts = [
    readOnly && `Writes are refused: ${readOnly}. Free some space or shorten the retention, and they resume.`,
    clock && `The clock is in doubt: ${clock}. Put it right, or run “halite clock confirm”.`,
    unservedRegions && `${countOf(unservedRegions, "region is", "regions are")} not served. See the Regions page.`,
    noLease && "This server has lost etcd, so what it shows may be old. Check its connection to etcd.",
  ];
  return (
    <>
      {alerts.filter(Boolean).map((alert) => (
        <Notice key={alert} tone="warn">
          {alert}
        </Notice>
      ))}
    </>
  );
}
