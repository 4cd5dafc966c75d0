import type { ComponentChildren } from "preact";

export function PageHeader(props: { title: string; about: string; children?: ComponentChildren }) {
  return (
    <header class="row">
      <div class="grow">
        <h1>{props.title}</h1>
        <p class="muted">{props.about}</p>
      </div>
      {props.children}
    </header>
  );
}
