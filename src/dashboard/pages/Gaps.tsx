import type { VNode } from 'preact';
import { Action } from '../actions/Action.tsx';
import { replay } from '../actions/conversations.tsx';
import { skipGap } from '../actions/gaps.tsx';
import type { Gap } from '../api/types.ts';
import { count, plural, range } from '../format.ts';
import { choice } from '../state/route.ts';
import { canAct } from '../state/session.ts';
import { useStats } from '../state/stats.ts';
import { Badge } from '../ui/Badge.tsx';
import { ConversationLink } from '../ui/ConversationLink.tsx';
import { PageHead } from '../ui/Layout.tsx';
import { PagedList } from '../ui/PagedList.tsx';
import { Empty } from '../ui/States.tsx';
import { type Column, Table } from '../ui/Table.tsx';
import { Tabs } from '../ui/Tabs.tsx';
import { Ago } from '../ui/Time.tsx';

const STATUSES = ['open', 'skipped', 'filled'] as const;

const EXPLANATIONS = {
  open: 'No conversation is waiting for an overdue message.',
  skipped: 'No conversation has gone on without a message.',
  filled: 'A gap is filled when its messages arrive after it was flagged, but before it is skipped.',
};

function outcome({ status, missing, late }: Gap): string {
  if (status === 'open') return `Blocking, with ${plural(missing, 'message')} missing.`;
  if (status === 'filled') return 'Everything arrived in the end.';
  return `Went on without ${plural(missing, 'message')}.${late > 0 ? ` ${count(late)} came late.` : ''}`;
}

const COLUMNS: Column<Gap>[] = [
  {
    title: 'Conversation',
    kind: 'name',
    cell: (gap) => <ConversationLink id={gap.conversationId} marked={gap} />,
  },
  { title: 'Status', kind: 'state', cell: (gap) => <Badge word={gap.status} /> },
  { title: 'Effect', kind: 'text', cell: outcome },
  { title: 'Seqs', kind: 'fact', cell: range },
  { title: 'Flagged', kind: 'fact', cell: (gap) => <Ago at={gap.flaggedAt} /> },
];

const ACTIONS: Column<Gap> = {
  title: 'Actions',
  kind: 'actions',
  cell(gap) {
    if (gap.status === 'open') return <Action label="Skip gap" run={() => skipGap(gap)} />;
    return gap.late > 0 && <Action label="Replay" run={() => replay(gap.conversationId, gap, gap)} />;
  },
};

export function Gaps(): VNode {
  const status = choice('status', STATUSES);
  return (
    <>
      <PageHead title="Gaps" note="Seqs that had not arrived by their deadline." />
      <Tabs name="status" values={STATUSES} counts={{ open: useStats().data?.openGaps }} />
      <PagedList<Gap>
        path="v1/gaps"
        query={{ status, order: status === 'open' ? 'oldest' : 'newest' }}
        empty={
          <Empty title={`No ${status} gaps`} tone={status === 'open' ? 'good' : 'plain'}>
            {EXPLANATIONS[status]}
          </Empty>
        }
      >
        {(rows) => <Table rows={rows} rowKey={(gap) => gap.id} columns={[...COLUMNS, canAct.value && ACTIONS]} />}
      </PagedList>
    </>
  );
}
