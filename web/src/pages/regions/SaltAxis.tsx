import { formatSalt, saltCount } from "../../lib/regions";

const ticks = [0, 0.25, 0.5, 0.75].map((fraction) => fraction * saltCount).concat(saltCount - 1);

export function SaltAxis({ direction }: { direction: "across" | "down" }) {
  return (
    <div class={`axis ${direction}`} aria-hidden>
      {ticks.map((salt) => (
        <code key={salt}>{formatSalt(salt)}</code>
      ))}
    </div>
  );
}
