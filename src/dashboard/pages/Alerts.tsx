import type { VNode } from 'preact';
import { Action } from '../actions/Action.tsx';
import { acknowledge, acknowledgeAll } from '../actions/alerts.ts';
import type { Alert } from '../api/types.ts';
import { choice } from '../state/route.ts';
import { canAct } from '../state/session.ts';
import { useStats } from '../state/stats.ts';
import { Badge } from '../ui/Badge.tsx';
import { ConversationLink } from '../ui/ConversationLink.tsx';
import { PageHead } from '../ui/Layout.tsx';
import { PagedList } from '../ui/PagedList.tsx';
import { Sentence } from '../ui/Sentence.tsx';
import { Empty } from '../ui/States.tsx';
import { type Column, Table } from '../ui/Table.tsx';
import { Tabs } from '../ui/Tabs.tsx';
import { Ago } from '../ui/Time.tsx';

const STATUSES = ['new', 'acknowledged'] as const;
const KINDS = ['all', 'gap', 'late', 'turn_failed', 'reject', 'backlog', 'canary', 'storage'] as const;

function Subject({ kind, conversationId }: Alert): VNode {
  if (kind === 'reject') return <a href="#/rejects">Rejects</a>;
  if (conversationId !== null) return <ConversationLink id={conversationId} />;
  return kind === 'backlog' ? <a href="#/conversations">Conversations</a> : <a href="#/">Overview</a>;
}

const COLUMNS: Column<Alert>[] = [
  { title: 'Where', kind: 'name', cell: (alert) => <Subject {...alert} /> },
  { title: 'Kind', kind: 'state', cell: (alert) => <Badge word={alert.kind} /> },
  { title: 'Alert', kind: 'text', cell: (alert) => <Sentence text={alert.text} /> },
  { title: 'Raised', kind: 'fact', cell: (alert) => <Ago at={alert.raisedAt} /> },
];

const ACKNOWLEDGED: Column<Alert> = {
  title: 'Acknowledged',
  kind: 'fact',
  cell: ({ acknowledgedAt }) => acknowledgedAt && <Ago at={acknowledgedAt} />,
};

const ACTIONS: Column<Alert> = {
  title: 'Actions',
  kind: 'actions',
  cell: (alert) => <Action label="Acknowledge" run={() => acknowledge(alert)} />,
};

export function Alerts(): VNode {
  const status = choice('status', STATUSES);
  const kind = choice('kind', KINDS);
  const isNew = status === 'new';
  const unacknowledged = useStats().data?.unacknowledgedAlerts;
  // The API acknowledges every kind at once, so the button is not offered beside a part of them.
  const showsAllNew = isNew && kind === 'all' && Boolean(unacknowledged);
  return (
    <>
      <PageHead
        title="Alerts"
        note="Acknowledging an alert marks it as seen. It does not fix the cause."
        tools={showsAllNew && <Action label="Acknowledge all" run={acknowledgeAll} />}
      />
      <div class="filters">
        <Tabs name="status" values={STATUSES} counts={{ new: unacknowledged }} />
        <Tabs name="kind" values={KINDS} />
      </div>
      <PagedList<Alert>
        path="v1/alerts"
        query={{ acknowledged: String(!isNew), kind: kind === 'all' ? null : kind }}
        empty={
          <Empty title={`No ${status} alerts${kind === 'all' ? '' : ' of this kind'}`} tone={isNew ? 'good' : 'plain'}>
            Alerts are also posted to <code>ALERT_URL</code>, if that is set.
          </Empty>
        }
      >
        {(rows) => (
          <Table
            rows={rows}
            rowKey={(alert) => alert.id}
            columns={[...COLUMNS, isNew ? canAct.value && ACTIONS : ACKNOWLEDGED]}
          />
        )}
      </PagedList>
    </>
  );
}
