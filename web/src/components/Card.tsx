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
        <h2>{title}</h2>
        <span class="card-note">{note}</span>
        {actions}
      </header>
      {children}
    </section>
  );
}
