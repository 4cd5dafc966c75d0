import "./Stats.css";

export interface Stat {
  name: string;
  value: string;
  note: string;
}

/** A strip of headline figures. */
export function Stats({ stats }: { stats: Stat[] }) {
  return (
    <dl class="card stats">
      {stats.map(({ name, value, note }) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd class="stat-value">{value}</dd>
          <dd>{note}</dd>
        </div>
      ))}
    </dl>
  );
}
