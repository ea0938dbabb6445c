import type { ComponentChildren, VNode } from 'preact';

/** One entry of a `<dl class="facts">`. */
export function Fact({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <div>
      <dt>{title}</dt>
      <dd>{children}</dd>
    </div>
  );
}
