import type { VNode } from 'preact';
import { type Query, withQuery } from '../api/http.ts';
import type { Page } from '../api/types.ts';
import { useGet } from '../state/live.ts';
import { hrefWith, route } from '../state/route.ts';
import { Empty, Loaded } from './States.tsx';

/** A page is read again at every refresh, so its size is a running cost in D1 rows. */
const PAGE_SIZE = 25;

interface Props<Row> {
  path: string;
  query: Query;
  empty: VNode;
  children: (rows: Row[]) => VNode;
}

/** One live page of an API list. Its cursor is in the URL, so Back gives the page before. */
export function PagedList<Row>({ path, query, empty, children }: Props<Row>): VNode {
  const { cursor } = route.value.query;
  const live = useGet<Page<Row>>(withQuery(path, { ...query, limit: PAGE_SIZE, cursor }));
  const next = live.data?.nextCursor;
  const nothing = cursor ? <Empty title="Nothing is left on this page" /> : empty;
  return (
    <>
      <Loaded live={live}>
        {({ items }) => (items.length > 0 ? <div class="card">{children(items)}</div> : nothing)}
      </Loaded>
      {(cursor || next) && (
        <nav class="buttons" aria-label="Pages">
          {cursor && (
            <a class="button" href={hrefWith({})}>
              First page
            </a>
          )}
          {next && (
            <a class="button" href={hrefWith({ cursor: next })}>
              Next page
            </a>
          )}
        </nav>
      )}
    </>
  );
}
