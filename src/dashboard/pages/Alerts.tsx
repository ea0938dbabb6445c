import type { VNode } from 'preact';
import { Action } from '../actions/Action.tsx';
import { acknowledge, acknowledgeAll } from '../actions/alerts.ts';
import { path, withQuery } from '../api/http.ts';
import type { Alert } from '../api/types.ts';
import { choice, route } from '../state/route.ts';
import { useScopedStats } from '../state/scope.ts';
import { canAct } from '../state/session.ts';
import { streamHref } from '../state/streams.ts';
import { Badge } from '../ui/Badge.tsx';
import { ConversationLink } from '../ui/ConversationLink.tsx';
import { Filters, Picker } from '../ui/Filters.tsx';
import { PageHead } from '../ui/Layout.tsx';
import { counted, PagedList } from '../ui/PagedList.tsx';
import { Sentence } from '../ui/Sentence.tsx';
import { Empty } from '../ui/States.tsx';
import { type Column, Table } from '../ui/Table.tsx';
import { Tabs } from '../ui/Tabs.tsx';
import { Ago } from '../ui/Time.tsx';

const STATUSES = ['new', 'acknowledged'] as const;
const KINDS: Alert['kind'][] = [
  'gap',
  'late',
  'turn_failed',
  'reject',
  'stale',
  'numbering',
  'parked',
  'outage',
  'backlog',
  'canary',
  'storage',
];

function Subject({ kind, conversationId, seq, rejectId, stream, text }: Alert): VNode {
  // Rejects that share an alert are counted in its text, and it has only the id of the last.
  if (rejectId !== null && !/^\d/.test(text)) return <a href={path`#/rejects/${rejectId}`}>Reject {rejectId}</a>;
  if (kind === 'reject') return <a href={withQuery('#/rejects', { conversation: conversationId })}>Rejects</a>;
  if (conversationId !== null) {
    return <ConversationLink id={conversationId} marked={seq === null ? undefined : { fromSeq: seq, toSeq: seq }} />;
  }
  if (kind === 'backlog') return <a href={withQuery('#/conversations', { stream })}>Conversations</a>;
  return stream === null ? <a href="#/">Overview</a> : <a href={streamHref(stream)}>Stream {stream}</a>;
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
  const kind = route.value.query.kind || undefined;
  const isNew = status === 'new';
  const unacknowledged = useScopedStats()?.unacknowledgedAlerts;
  const total = kind ? undefined : unacknowledged;
  return (
    <>
      <PageHead title="Alerts" note="Acknowledging an alert marks it as seen. It does not fix the cause." />
      <Filters tabs={<Tabs name="status" values={STATUSES} counts={{ new: total }} />}>
        <Picker name="kind" all="All kinds" values={KINDS} />
      </Filters>
      <PagedList<Alert>
        path="v1/alerts"
        query={{ acknowledged: !isNew, kind }}
        bulk={
          isNew && {
            name: counted('new alert', total),
            actions: (listing) => <Action label="Acknowledge all" run={() => acknowledgeAll(listing, kind)} />,
          }
        }
        empty={
          <Empty title={`No ${status} alerts${kind ? ' of this kind' : ''}`} tone={isNew ? 'good' : 'plain'}>
            Alerts also go to the log, and to <code>onAlert</code> or <code>ALERT_URL</code> where those are set.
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
