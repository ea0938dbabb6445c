import { signal } from '@preact/signals';
import { path, type Query, withQuery } from '../api/http.ts';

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

export function conversationHref(id: string, seq?: number): string {
  return withQuery(path`#/conversations/${id}`, { seq });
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
