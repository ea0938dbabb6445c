import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { withQuery } from '../api/http.ts';
import type { Conversation, Page } from '../api/types.ts';
import { hrefWith, replaceQuery, route } from '../state/route.ts';
import { call } from '../state/session.ts';
import { Icon } from './Icon.tsx';

const TYPING_PAUSE_MS = 250;

/** Spaces around an id mostly come with a paste. They are kept only if some id really has them. */
async function asMeant(typed: string): Promise<string> {
  if (typed === typed.trim()) return typed;
  const url = withQuery('v1/conversations', { prefix: typed, limit: 1 });
  const page = await call<Page<Conversation>>(url).catch(() => null);
  return page?.items.length ? typed : typed.trim();
}

/** Keeps a query parameter in step with what is typed. */
export function Search({ name, label }: { name: string; label: string }): VNode {
  const applied = route.value.query[name] ?? '';
  const [typed, setTyped] = useState(applied);
  useEffect(() => setTyped((latest) => (latest.trim() === applied.trim() ? latest : applied)), [applied]);

  const wanted = { [name]: typed.trim() };
  const isPending = typed !== applied && typed.trim() !== applied;
  useEffect(() => {
    if (typed === applied) return;
    let isWanted = true;
    const apply = (meant: string): unknown => isWanted && replaceQuery({ [name]: meant });
    const timer = setTimeout(() => asMeant(typed).then(apply), TYPING_PAUSE_MS);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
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
