import type { ComponentChildren } from "preact";
import "./Card.css";

interface Props {
  title: string;
  note?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, note, actions, children }: Props) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <div class="card-title">
          <h2>{title}</h2>
          <span>{note}</span>
        </div>
        {actions}
      </header>
      {children}
    </section>
  );
}
