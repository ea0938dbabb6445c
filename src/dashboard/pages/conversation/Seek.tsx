import type { VNode } from 'preact';
import { hrefWith, route } from '../../state/route.ts';
import { type Excerpt, neighbours } from './excerpt.ts';

/** Moves through a conversation that is longer than one excerpt. */
export function Seek(excerpt: Excerpt): VNode | null {
  const { earlier, later } = neighbours(excerpt);
  if (earlier === undefined && later === undefined) return null;
  const links = [
    { label: 'Earlier', seq: earlier },
    { label: 'Later', seq: later },
    { label: 'At the cursor', seq: route.value.query.seq ? null : undefined },
  ];
  return (
    <>
      {links.map(
        ({ label, seq }) =>
          seq !== undefined && (
            <a key={label} class="button" href={hrefWith({ seq })}>
              {label}
            </a>
          ),
      )}
      <form
        onSubmit={(event) => {
          event.preventDefault();
          location.hash = hrefWith({ seq: Number(new FormData(event.currentTarget).get('seq')) });
        }}
      >
        <input class="seek" name="seq" type="number" min={0} required aria-label="Go to seq" placeholder="Go to seq" />
      </form>
    </>
  );
}
