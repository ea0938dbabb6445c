import type { VNode } from 'preact';
import { compact, inWords } from '../format.ts';
import { choice, hrefWith } from '../state/route.ts';

interface Props<T extends string> {
  /** The query parameter that holds the choice. The first value is the default. */
  name: string;
  values: readonly [T, ...T[]];
  counts?: Partial<Record<T, number>>;
}

export function Tabs<T extends string>({ name, values, counts }: Props<T>): VNode {
  const current = choice(name, values);
  return (
    <nav class="tabs" aria-label={`Filter by ${name}`}>
      {values.map((value) => {
        const total = counts?.[value];
        return (
          <a
            key={value}
            href={hrefWith({ [name]: value === values[0] ? null : value })}
            aria-current={value === current ? 'true' : undefined}
          >
            <span>{inWords(value)}</span>
            {total ? <small>{compact(total)}</small> : null}
          </a>
        );
      })}
    </nav>
  );
}
