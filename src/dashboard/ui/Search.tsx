import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { hrefWith, replaceQuery, route } from '../state/route.ts';
import { Icon } from './Icon.tsx';

const TYPING_PAUSE_MS = 250;

/** Keeps a query parameter in step with what is typed, less the spaces that come with a paste. */
export function Search({ name, label }: { name: string; label: string }): VNode {
  const applied = route.value.query[name] ?? '';
  const [typed, setTyped] = useState(applied);
  useEffect(() => setTyped((latest) => (latest.trim() === applied ? latest : applied)), [applied]);

  const wanted = { [name]: typed.trim() };
  const isPending = typed !== applied && typed.trim() !== applied;
  useEffect(() => {
    if (!isPending) return;
    const timer = setTimeout(replaceQuery, TYPING_PAUSE_MS, wanted);
    return () => clearTimeout(timer);
  }, [typed]);

  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        autocapitalize="off"
        spellcheck={false}
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
        // A result may be clicked before the pause is over, and Back must still find the search.
        onBlur={() => isPending && history.replaceState(null, '', hrefWith(wanted))}
      />
    </label>
  );
}
