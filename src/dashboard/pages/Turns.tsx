import type { VNode } from 'preact';
import { Action } from '../actions/Action.tsx';
import { retryAll, TurnActions } from '../actions/turns.tsx';
import type { Turn } from '../api/types.ts';
import { range } from '../format.ts';
import { choice } from '../state/route.ts';
import { canAct } from '../state/session.ts';
import { useStats } from '../state/stats.ts';
import { Badge } from '../ui/Badge.tsx';
import { ConversationLink } from '../ui/ConversationLink.tsx';
import { Clipped } from '../ui/Json.tsx';
import { PageHead } from '../ui/Layout.tsx';
import { PagedList } from '../ui/PagedList.tsx';
import { Empty } from '../ui/States.tsx';
import { type Column, Table } from '../ui/Table.tsx';
import { Tabs } from '../ui/Tabs.tsx';
import { TurnProgress } from '../ui/TurnProgress.tsx';

const STATUSES = ['failed', 'retrying', 'running'] as const;

const EXPLANATIONS = {
  failed: 'A turn is listed here after its last attempt fails.',
  retrying: 'A turn is listed here while it waits for its next attempt.',
  running: 'A turn is listed here while a handler or a worker has it.',
};

const COLUMNS: Column<Turn>[] = [
  {
    title: 'Conversation',
    kind: 'name',
    cell: (turn) => <ConversationLink id={turn.conversationId} marked={turn} />,
  },
  { title: 'Status', kind: 'state', cell: (turn) => <Badge word={turn.status} /> },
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
  const stats = useStats().data;
  const counts = { failed: stats?.failedTurns, retrying: stats?.retrying, running: stats?.running };
  const retriable = status !== 'running' && Boolean(counts[status]);
  return (
    <>
      <PageHead
        title="Turns"
        note="A turn hands consecutive messages of one conversation to the handler."
        tools={retriable && <Action label="Retry all" look="primary" run={() => retryAll(status)} />}
      />
      <Tabs name="status" values={STATUSES} counts={counts} />
      <PagedList<Turn>
        path="v1/turns"
        query={{ status }}
        empty={
          <Empty title={`No ${status} turns`} tone={status === 'running' ? 'plain' : 'good'}>
            {EXPLANATIONS[status]}
          </Empty>
        }
      >
        {(rows) => <Table rows={rows} rowKey={(turn) => turn.id} columns={[...COLUMNS, canAct.value && ACTIONS]} />}
      </PagedList>
    </>
  );
}
