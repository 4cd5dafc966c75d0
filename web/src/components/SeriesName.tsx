import { Fragment } from "preact";
import type { Labels } from "../api/prometheus";
import "./SeriesName.css";

/** A label set, for reading. Labels are only ever rendered as text. */
export function SeriesName({ labels: { __name__: name, ...others } }: { labels: Labels }) {
  const pairs = Object.entries(others);
  return (
    <code class="series-name">
      {name !== undefined && <b>{name} </b>}
      {pairs.map(([label, value]) => (
        <Fragment key={label}>
          <span class="pair">
            <span class="muted">{label}=</span>
            <bdi>{value}</bdi>
          </span>{" "}
        </Fragment>
      ))}
      {name === undefined && pairs.length === 0 && <span class="muted">{"{}"}</span>}
    </code>
  );
}
