import type { VNode } from 'preact';
import { Action } from '../actions/Action.tsx';
import { dismissAll, retryAll, TurnActions } from '../actions/turns.tsx';
import type { Query } from '../api/http.ts';
import type { Turn } from '../api/types.ts';
import { range } from '../format.ts';
import { choice } from '../state/route.ts';
import { useScopedStats } from '../state/scope.ts';
import { canAct } from '../state/session.ts';
import { unit } from '../state/streams.ts';
import { Badge } from '../ui/Badge.tsx';
import { ConversationLink } from '../ui/ConversationLink.tsx';
import { Filters } from '../ui/Filters.tsx';
import { Clipped } from '../ui/Json.tsx';
import { PageHead } from '../ui/Layout.tsx';
import { counted, PagedList } from '../ui/PagedList.tsx';
import { Empty } from '../ui/States.tsx';
import { type Column, Table } from '../ui/Table.tsx';
import { Tabs } from '../ui/Tabs.tsx';
import { statusOf, TurnProgress } from '../ui/TurnProgress.tsx';

const STATUSES = ['failed', 'retrying', 'running', 'queued', 'dismissed'] as const;

const LISTS: Record<(typeof STATUSES)[number], { query: Query; when: string }> = {
  failed: { query: { status: 'failed', dismissed: false }, when: 'after its last attempt fails' },
  retrying: { query: { status: 'retrying', queued: false }, when: 'while it waits for its next attempt' },
  running: { query: { status: 'running' }, when: 'while a handler or a worker has it' },
  queued: {
    query: { status: 'retrying', queued: true },
    when: 'while it waits in line after a split, a replay or a retry',
  },
  dismissed: { query: { status: 'failed', dismissed: true }, when: 'once an operator has skipped or cancelled it' },
};

const COLUMNS: Column<Turn>[] = [
  {
    title: 'Conversation',
    kind: 'name',
    cell: (turn) => <ConversationLink id={turn.conversationId} marked={turn} />,
  },
  { title: 'Status', kind: 'state', cell: (turn) => <Badge word={statusOf(turn)} /> },
  {
    title: 'Details',
    kind: 'text',
    cell: (turn) => (
      <>
        <TurnProgress turn={turn} />
        {turn.lastError && <Clipped class="error" text={turn.lastError} />}
      </>
    ),
  },
  { title: 'Seqs', kind: 'fact', cell: range },
];

const ACTIONS: Column<Turn> = { title: 'Actions', kind: 'actions', cell: (turn) => <TurnActions turn={turn} /> };

export function Turns(): VNode {
  const status = choice('status', STATUSES);
  const stats = useScopedStats();
  const counts = { failed: stats?.failedTurns, retrying: stats?.retrying, running: stats?.running };
  const isTrouble = status === 'failed' || status === 'retrying';
  return (
    <>
      {unit.value === 'turn' ? (
        <PageHead title="Turns" note="A turn hands consecutive messages of one conversation to the handler." />
      ) : (
        <PageHead title="Failures" note="Events that could not be applied. Each holds up its own key alone." />
      )}
      <Filters tabs={<Tabs name="status" values={STATUSES} counts={counts} />} />
      <PagedList<Turn>
        path="v1/turns"
        query={LISTS[status].query}
        empty={
          <Empty title={`No ${status} ${unit.value}s`} tone={isTrouble ? 'good' : 'plain'}>
            One is listed here {LISTS[status].when}.
          </Empty>
        }
        bulk={
          isTrouble && {
            name: counted(`${status} ${unit.value}`, counts[status]),
            actions: (listing) => (
              <>
                <Action label="Retry all" look="primary" run={() => retryAll(listing, status)} />
                {status === 'failed' && <Action label="Dismiss all" run={() => dismissAll(listing)} />}
              </>
            ),
          }
        }
      >
        {(rows) => <Table rows={rows} rowKey={(turn) => turn.id} columns={[...COLUMNS, canAct.value && ACTIONS]} />}
      </PagedList>
    </>
  );
}
