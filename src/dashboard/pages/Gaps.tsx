import type { VNode } from 'preact';
import { Action } from '../actions/Action.tsx';
import { dismissAll, GapActions, replayAll, skipShown } from '../actions/gaps.tsx';
import { GAP_LISTS, tallyRanges } from '../api/gaps.ts';
import type { Gap, Stats } from '../api/types.ts';
import { choice } from '../state/route.ts';
import { useScopedStats } from '../state/scope.ts';
import { canAct } from '../state/session.ts';
import { allowsReplay } from '../state/streams.ts';
import { Badge } from '../ui/Badge.tsx';
import { ConversationLink } from '../ui/ConversationLink.tsx';
import { Filters } from '../ui/Filters.tsx';
import { GapProgress } from '../ui/GapProgress.tsx';
import { PageHead } from '../ui/Layout.tsx';
import { type Bulk, counted, PagedList } from '../ui/PagedList.tsx';
import { Empty } from '../ui/States.tsx';
import { type Column, Table } from '../ui/Table.tsx';
import { Tabs } from '../ui/Tabs.tsx';
import { Ago } from '../ui/Time.tsx';

const STATUSES = ['open', 'missing', 'late', 'skipped', 'filled'] as const;
type Status = (typeof STATUSES)[number];

const EMPTY: Record<Status, [title: string, explanation: string]> = {
  open: ['No open gaps', 'No conversation is waiting for an overdue message.'],
  missing: ['No missing messages', 'An overdue message is listed here until it arrives, or you dismiss its loss.'],
  late: ['No late messages', 'A message that comes after it was skipped is listed here until you replay it.'],
  skipped: ['No skipped gaps', 'No conversation has gone on without a message.'],
  filled: [
    'No filled gaps',
    'A gap is filled when its messages arrive after it was flagged, but before it is skipped.',
  ],
};

const COLUMNS: Column<Gap>[] = [
  { title: 'Conversation', kind: 'name', cell: (gap) => <ConversationLink id={gap.conversationId} marked={gap} /> },
  { title: 'Status', kind: 'state', cell: (gap) => <Badge word={gap.status} /> },
  { title: 'Effect', kind: 'text', cell: (gap) => <GapProgress gap={gap} /> },
  { title: 'Flagged', kind: 'fact', cell: (gap) => <Ago at={gap.flaggedAt} /> },
];

const ACTIONS: Column<Gap> = { title: 'Actions', kind: 'actions', cell: (gap) => <GapActions gap={gap} /> };

function SkipAll({ rows }: { rows: Gap[] }): VNode | null {
  const open = rows.filter((gap) => gap.status === 'open' && !gap.looksWild);
  return open.length > 0 ? <Action label="Skip all shown" run={() => skipShown(open)} /> : null;
}

function bulkOf(status: Status, stats?: Stats): Bulk<Gap> | false {
  switch (status) {
    case 'open':
      return { name: counted('open gap', stats?.openGaps), actions: ({ rows }) => <SkipAll rows={rows} /> };
    case 'missing':
      return {
        name: (rows, more) =>
          tallyRanges(
            'missing message',
            rows.flatMap((gap) => [gap.awaiting, gap.lost]),
            more,
            stats?.missingMessages,
            rows.reduce((sum, gap) => sum + gap.missingBehind, 0),
          ),
        actions: (listing) => (
          <>
            <SkipAll rows={listing.rows} />
            {listing.rows.some((gap) => gap.status !== 'open') && (
              <Action label="Dismiss all" run={() => dismissAll(listing, stats?.lostMessages)} />
            )}
          </>
        ),
      };
    case 'late':
      return {
        name: (rows, more) =>
          tallyRanges(
            'late message',
            rows.map((gap) => gap.undelivered),
            more,
            stats?.undeliveredMessages,
          ),
        actions: (listing) =>
          listing.rows.every((gap) => allowsReplay(gap.stream)) && (
            <Action label="Replay all" look="primary" run={() => replayAll(listing)} />
          ),
      };
    default:
      return false;
  }
}

export function Gaps(): VNode {
  const status = choice('status', STATUSES);
  const stats = useScopedStats();
  const counts = { open: stats?.openGaps, missing: stats?.missingMessages, late: stats?.undeliveredMessages };
  const [title, explanation] = EMPTY[status];
  return (
    <>
      <PageHead title="Gaps" note="Seqs that had not arrived by their deadline." />
      <Filters tabs={<Tabs name="status" values={STATUSES} counts={counts} />} />
      <PagedList<Gap>
        path="v1/gaps"
        query={GAP_LISTS[status]}
        empty={
          <Empty title={title} tone={status in counts ? 'good' : 'plain'}>
            {explanation}
          </Empty>
        }
        bulk={bulkOf(status, stats)}
      >
        {(rows) => <Table rows={rows} rowKey={(gap) => gap.id} columns={[...COLUMNS, canAct.value && ACTIONS]} />}
      </PagedList>
    </>
  );
}
