import type { VNode } from 'preact';
import { withQuery } from '../../api/http.ts';
import type { Conversation, Page, Series, Stats } from '../../api/types.ts';
import { bytes, DELIVERY, plural } from '../../format.ts';
import { useGet } from '../../state/live.ts';
import { choice } from '../../state/route.ts';
import { access } from '../../state/session.ts';
import { countIn, STUCK, useStats } from '../../state/stats.ts';
import { isStopped, streams } from '../../state/streams.ts';
import { PageHead, Section } from '../../ui/Layout.tsx';
import { Loaded } from '../../ui/States.tsx';
import { Tabs } from '../../ui/Tabs.tsx';
import { ConversationTable } from '../ConversationTable.tsx';
import { Chart } from './Chart.tsx';
import { Databases } from './Databases.tsx';
import { Figures, Losses } from './Figures.tsx';
import { LatestGaps } from './LatestGaps.tsx';

const RANGES = ['hour', 'day'] as const;
const CHART_EVERY_MS = 15_000;
const STUCK_SHOWN = 5;

function headline(stats: Stats): string {
  const stuck = countIn(stats, STUCK);
  if (stuck > 0) return `${plural(stuck, 'conversation')} ${stuck === 1 ? 'is' : 'are'} stuck`;
  if (streams.value.some(isStopped) || stats.databases.some(({ healthy }) => !healthy)) return 'Delivery is held up';
  const isAnyLost = stats.missingMessages + stats.undeliveredMessages + stats.failedTurns + stats.rejects > 0;
  return isAnyLost ? 'No conversation is stuck, but some messages were not delivered' : 'No conversation is stuck';
}

function Activity(): VNode {
  const range = choice('range', RANGES);
  const live = useGet<Series>(withQuery('v1/stats/series', { range }), CHART_EVERY_MS);
  return (
    <Section
      title={`The last ${range}`}
      note={live.data && `in steps of ${plural(live.data.stepMs / 60_000, 'minute')}`}
      tools={<Tabs name="range" values={RANGES} />}
    >
      <Loaded live={live}>
        {({ points }) => (
          <div class="charts">
            <Chart title="Applied" field="applied" tone="good" points={points} />
            <Chart title="Duplicates" field="duplicates" tone="warn" points={points} />
            <Chart title="Gaps" field="gaps" tone="bad" points={points} />
            <Chart title="Mean wait" field="waitMs" tone="busy" points={points} />
          </div>
        )}
      </Loaded>
    </Section>
  );
}

function OtherStuck(): VNode {
  const state = STUCK.filter((state) => state !== 'gap').join();
  const live = useGet<Page<Conversation>>(withQuery('v1/conversations', { state, limit: STUCK_SHOWN }));
  return (
    <Section
      title="Failed, retrying or paused"
      tools={live.data?.nextCursor && <a href="#/conversations?state=stuck">All stuck conversations</a>}
    >
      <Loaded live={live}>
        {({ items }) =>
          items.length > 0 && (
            <div class="card">
              <ConversationTable rows={items} />
            </div>
          )
        }
      </Loaded>
    </Section>
  );
}

export function Overview(): VNode {
  const live = useStats();
  const stats = live.data;
  const setup =
    streams.value.length > 1 ? plural(streams.value.length, 'stream') : access.value && DELIVERY[access.value.delivery];
  return (
    <>
      <PageHead
        title={stats && !live.error ? headline(stats) : 'Overview'}
        note={
          <>
            {[setup, stats && `${bytes(stats.storageBytes)} stored`].filter(Boolean).join(' · ')} ·{' '}
            <a href="#/streams">Settings</a>
          </>
        }
      />
      <Loaded live={live}>{(stats) => <Losses {...stats} />}</Loaded>
      <LatestGaps />
      {stats && countIn(stats, STUCK) > stats.conversations.gap && <OtherStuck />}
      {stats && <Figures {...stats} />}
      {stats && <Databases {...stats} />}
      <Activity />
    </>
  );
}
