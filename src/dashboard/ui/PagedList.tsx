import type { ComponentChildren, VNode } from 'preact';
import { type Query, withQuery } from '../api/http.ts';
import type { Page } from '../api/types.ts';
import { capital, tally } from '../format.ts';
import { useGet } from '../state/live.ts';
import { hrefWith, route } from '../state/route.ts';
import { scope } from '../state/scope.ts';
import { Id } from './Id.tsx';
import { Empty, Loaded } from './States.tsx';

/** A page is read again at every refresh, so its size is a running cost in D1 rows. */
const PAGE_SIZE = 25;

/** A list as it is on screen, which is what a bulk action is bound to. */
export interface Listing<Row> {
  /** The first page. */
  rows: Row[];
  more: boolean;
  /** All of it in words, such as "7 failed turns". */
  name: string;
}

export interface Bulk<Row> {
  /** Counts the list in words, given its first page. */
  name: (rows: Row[], more: boolean) => string;
  actions: (listing: Listing<Row>) => ComponentChildren;
}

/** The name of a list that has one `noun` in each row. */
export const counted =
  (noun: string, total?: number) =>
  (rows: unknown[], more: boolean): string =>
    tally(noun, rows.length, more, total);

interface Props<Row> {
  path: string;
  query: Query;
  empty: VNode;
  bulk?: Bulk<Row> | false;
  children: (rows: Row[]) => VNode;
}

function BulkBar<Row>({ page: { items: rows, nextCursor }, name, actions }: Bulk<Row> & { page: Page<Row> }): VNode {
  const more = nextCursor !== null;
  const listing = { rows, more, name: name(rows, more) };
  return (
    <div class="bulk">
      <strong>{capital(listing.name)}</strong>
      <div class="buttons">{actions(listing)}</div>
    </div>
  );
}

/** An empty list must not say that all is well when a filter has emptied it. */
function Nothing({ otherwise }: { otherwise: VNode }): VNode {
  const { cursor, conversation, stream } = route.value.query;
  const filter = conversation || stream;
  if (cursor) return <Empty title="Nothing is left on this page" />;
  if (!filter) return otherwise;
  return (
    <Empty icon="search" title="Nothing matches">
      This list has nothing for <Id id={filter} />.{' '}
      <a href={hrefWith({ conversation: null, stream: null })}>Show all</a>
    </Empty>
  );
}

/** One live page of an API list. Its cursor is in the URL, so Back gives the page before. */
export function PagedList<Row>({ path, query, empty, bulk, children }: Props<Row>): VNode {
  const { cursor } = route.value.query;
  const live = useGet<Page<Row>>(withQuery(path, { ...scope(), ...query, limit: PAGE_SIZE, cursor }));
  const next = live.data?.nextCursor;
  return (
    <>
      <Loaded live={live}>
        {(page) =>
          page.items.length === 0 ? (
            <Nothing otherwise={empty} />
          ) : (
            <div class="card">
              {bulk && !cursor && <BulkBar {...bulk} page={page} />}
              {children(page.items)}
            </div>
          )
        }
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
