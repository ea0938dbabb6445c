import type { ComponentChildren, VNode } from 'preact';
import { useId } from 'preact/hooks';

interface Props {
  title: ComponentChildren;
  note?: ComponentChildren;
  tools?: ComponentChildren;
  children?: ComponentChildren;
}

export function PageHead({ title, note, tools }: Omit<Props, 'children'>): VNode {
  return (
    <div class="page-head">
      <div>
        <h1>{title}</h1>
        {note && <p>{note}</p>}
      </div>
      <div class="buttons">{tools}</div>
    </div>
  );
}

export function Section({ title, note, tools, children }: Props): VNode {
  const id = useId();
  return (
    <section aria-labelledby={id}>
      <div class="section-head">
        <h2 id={id}>{title}</h2>
        {note && <span class="muted">{note}</span>}
        <div class="buttons">{tools}</div>
      </div>
      {children}
    </section>
  );
}
