import { signal } from '@preact/signals';
import { path, type Query, withQuery } from '../api/http.ts';
import { type SeqRange, width } from '../format.ts';

/** `#/section/id?query`. Every filter is in `query`, so that any view can be linked to. */
export interface Route {
  section: string;
  id: string | null;
  query: Record<string, string | undefined>;
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function parse(hash: string): Route {
  const [, section = '', id, query] = /^#?\/?([^/?]*)(?:\/([^?]+))?[^?]*\??(.*)/.exec(hash) ?? [];
  return {
    section,
    id: id === undefined ? null : decode(id),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

export const route = signal<Route>(parse(''));

/** Follows the address bar. Returns the token of a sign-in link, which it removes from the history. */
export function readLocation(): string | null {
  const token = /^#token=(.*)/.exec(location.hash)?.[1];
  if (token !== undefined) history.replaceState(null, '', '#/');
  route.value = parse(location.hash);
  return token ? decode(token) : null;
}

/** The list that a conversation was opened from, with its filters. */
export const lastList = signal({ section: 'conversations', href: '#/conversations' });

export function noteDeparture(hash: string): void {
  const { section, id } = parse(hash);
  if (id === null) lastList.value = { section, href: hash || '#/' };
}

/** With `marked`, the conversation opens at those seqs rather than at its cursor. */
export function conversationHref(id: string, marked?: SeqRange): string {
  const to = marked && width(marked) > 1 ? marked.toSeq : null;
  return withQuery(path`#/conversations/${id}`, { seq: marked?.fromSeq, to });
}

/** A query parameter that holds a seq, if it does. */
export function seqIn(name: string): number | undefined {
  const text = route.value.query[name] ?? '';
  return /^\d{1,16}$/.test(text) ? Number(text) : undefined;
}

/** This page with some filters changed, from its first page unless `cursor` is one of them. */
export function hrefWith(changes: Query): string {
  const { section, id, query } = route.value;
  const base = id === null ? path`#/${section}` : path`#/${section}/${id}`;
  return withQuery(base, { ...query, cursor: null, ...changes });
}

/** Changes filters without adding to the history, as suits typing. */
export function replaceQuery(changes: Query): void {
  history.replaceState(null, '', hrefWith(changes));
  readLocation();
}

/** The value of a filter if it is one of `choices`, and else the first of them. */
export function choice<T extends string>(name: string, choices: readonly [T, ...T[]]): T {
  return choices.find((value) => value === route.value.query[name]) ?? choices[0];
}
