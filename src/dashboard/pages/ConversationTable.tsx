import type { VNode } from 'preact';
import { Remedies } from '../actions/conversations.tsx';
import type { Conversation } from '../api/types.ts';
import { count } from '../format.ts';
import { canAct } from '../state/session.ts';
import { Badge } from '../ui/Badge.tsx';
import { ConversationLink } from '../ui/ConversationLink.tsx';
import { Sentence } from '../ui/Sentence.tsx';
import { type Column, Table } from '../ui/Table.tsx';
import { Age } from '../ui/Time.tsx';

const IDENTITY: Column<Conversation>[] = [
  { title: 'Conversation', kind: 'name', cell: (row) => <ConversationLink id={row.conversationId} /> },
  { title: 'State', kind: 'state', cell: (row) => <Badge word={row.state} /> },
];

const WAITING: Column<Conversation>[] = [
  {
    title: 'Reason',
    kind: 'text',
    cell: ({ reason, turn }) => (
      <>
        {reason && <Sentence text={reason} />}
        {turn?.lastError && <div class="excerpt">{turn.lastError}</div>}
      </>
    ),
  },
  { title: 'Blocking seq', kind: 'fact', cell: (row) => row.blockingSeq ?? '–' },
  { title: 'Age', kind: 'fact', cell: (row) => (row.oldestWaitingAt ? <Age at={row.oldestWaitingAt} /> : '–') },
  { title: 'Backlog', kind: 'fact', cell: (row) => count(row.backlog) },
];

const RESTING: Column<Conversation>[] = [
  { title: 'Delivery', kind: 'text', cell: (row) => (row.deliver ? 'Up to date' : 'A plain log, with no turns') },
  { title: 'Head seq', kind: 'fact', cell: (row) => row.headSeq },
];

const ACTIONS: Column<Conversation> = { title: 'Actions', kind: 'actions', cell: (row) => <Remedies of={row} /> };

export function ConversationTable({ rows }: { rows: Conversation[] }): VNode {
  const idle = rows.every(({ state }) => state === 'idle');
  return (
    <Table
      rows={rows}
      rowKey={(row) => row.conversationId}
      columns={idle ? [...IDENTITY, ...RESTING] : [...IDENTITY, ...WAITING, canAct.value && ACTIONS]}
    />
  );
}
