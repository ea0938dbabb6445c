import type { VNode } from 'preact';
import { withQuery } from '../api/http.ts';
import type { Conversation, Page } from '../api/types.ts';
import { useLive } from '../state/live.ts';
import { choice, hrefWith, route } from '../state/route.ts';
import { scope, useScopedStats } from '../state/scope.ts';
import { countIn, MOVING, STUCK } from '../state/stats.ts';
import { StreamPicker } from '../ui/Filters.tsx';
import { Id } from '../ui/Id.tsx';
import { PageHead, Section } from '../ui/Layout.tsx';
import { PagedList } from '../ui/PagedList.tsx';
import { Search } from '../ui/Search.tsx';
import { Empty, Loaded } from '../ui/States.tsx';
import { Tabs } from '../ui/Tabs.tsx';
import { ConversationTable } from './ConversationTable.tsx';

const FILTERS = ['all', 'waiting', 'stuck', 'moving', 'idle', ...STUCK, ...MOVING] as const;

const GROUPS = [
  { filter: 'stuck', title: 'Stuck', note: 'Longest waiting first', state: STUCK.join(), limit: 20 },
  { filter: 'moving', title: 'Moving', note: 'Longest waiting first', state: MOVING.join(), limit: 10 },
  { filter: 'idle', title: 'Idle', note: 'By id', state: 'idle', limit: 10 },
];

const WAITING = [...STUCK, ...MOVING];

function statesOf(filter: (typeof FILTERS)[number]): string {
  if (filter === 'waiting') return WAITING.join();
  return GROUPS.find((group) => group.filter === filter)?.state ?? filter;
}

function NoMatch({ prefix }: { prefix: string }): VNode {
  return (
    <Empty icon="search" title="No conversation matches">
      No id here starts with <Id id={prefix} />. Ids are case-sensitive.
    </Empty>
  );
}

function Grouped({ prefix }: { prefix?: string }): VNode {
  const { stream } = scope();
  const live = useLive(JSON.stringify([stream, prefix]), (get) =>
    Promise.all(
      GROUPS.map(async (group) => {
        const url = withQuery('v1/conversations', { state: group.state, prefix, stream, limit: group.limit });
        return { ...group, ...(await get<Page<Conversation>>(url)) };
      }),
    ),
  );
  return (
    <Loaded live={live}>
      {(groups) => {
        const shown = groups.filter(({ items }) => items.length > 0);
        if (shown.length === 0 && prefix) return <NoMatch prefix={prefix} />;
        if (shown.length === 0) {
          return (
            <Empty icon="conversations" title="No conversations yet">
              The first message starts one. Send a <code>conversationId</code> and a <code>body</code> to{' '}
              <code>POST /v1/messages</code>.
            </Empty>
          );
        }
        return shown.map(({ filter, title, note, items, nextCursor }) => (
          <Section
            key={filter}
            title={title}
            note={note}
            tools={nextCursor && <a href={hrefWith({ state: filter })}>All {filter} conversations</a>}
          >
            <div class="card">
              <ConversationTable rows={items} />
            </div>
          </Section>
        ));
      }}
    </Loaded>
  );
}

export function Conversations(): VNode {
  const stats = useScopedStats();
  const filter = choice('state', FILTERS);
  const prefix = route.value.query.q;
  // The counts are of all conversations, so they would mislead beside a search.
  const counts =
    stats && !prefix
      ? {
          ...stats.conversations,
          waiting: countIn(stats, WAITING),
          stuck: countIn(stats, STUCK),
          moving: countIn(stats, MOVING),
        }
      : undefined;
  return (
    <>
      <PageHead
        title="Conversations"
        note="Each keeps its own order, and a stuck one holds up only itself."
        tools={
          <>
            <StreamPicker />
            <Search name="q" label="Search by the start of an id" />
          </>
        }
      />
      <Tabs name="state" values={FILTERS} counts={counts} />
      {filter === 'all' ? (
        <Grouped prefix={prefix} />
      ) : (
        <PagedList<Conversation>
          path="v1/conversations"
          query={{ state: statesOf(filter), prefix }}
          empty={prefix ? <NoMatch prefix={prefix} /> : <Empty title="No conversation is in this state" />}
        >
          {(rows) => <ConversationTable rows={rows} />}
        </PagedList>
      )}
    </>
  );
}
