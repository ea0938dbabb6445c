import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { replaceQuery, route } from '../state/route.ts';
import { Icon } from './Icon.tsx';

const TYPING_PAUSE_MS = 250;

/** Keeps the query parameter `q` in step with what is typed. */
export function Search({ label }: { label: string }): VNode {
  const applied = route.value.query.q ?? '';
  const [typed, setTyped] = useState<string | null>(null);
  useEffect(() => {
    if (typed === null) return;
    const timer = setTimeout(() => {
      replaceQuery({ q: typed });
      setTyped((latest) => (latest === typed ? null : latest));
    }, TYPING_PAUSE_MS);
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
        value={typed ?? applied}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
    </label>
  );
}
