import type { VNode } from 'preact';
import { findConversation } from '../../api/conversation.ts';
import { type Get, withQuery } from '../../api/http.ts';
import type { Conversation, Gap, Page } from '../../api/types.ts';
import { count } from '../../format.ts';
import { now } from '../../state/clock.ts';
import { useLive } from '../../state/live.ts';
import { useStats } from '../../state/stats.ts';
import { Section } from '../../ui/Layout.tsx';
import { Empty, Loaded } from '../../ui/States.tsx';
import { OpenGapRow, SkippedGapRow } from './GapRows.tsx';

const SHOWN = 4;
const SKIPPED_SHOWN = 3;
const RECENT_MS = 24 * 3_600_000;

interface Latest {
  open: { gap: Gap; conversation: Conversation }[];
  skipped: Gap[];
}

async function load(get: Get): Promise<Latest> {
  const [open, skipped] = await Promise.all([
    get<Page<Gap>>(withQuery('v1/gaps', { status: 'open', limit: SHOWN })),
    get<Page<Gap>>(withQuery('v1/gaps', { status: 'skipped', order: 'newest', limit: SKIPPED_SHOWN })),
  ]);
  const blocked = open.items.map(async (gap) => {
    const conversation = await findConversation(get, gap.conversationId);
    return conversation ? [{ gap, conversation }] : [];
  });
  const isRecent = (gap: Gap): boolean => now.peek() - Date.parse(gap.flaggedAt) < RECENT_MS;
  // A gap that was skipped between the two answers is in both.
  const isClosed = (gap: Gap): boolean => !open.items.some(({ id }) => id === gap.id);
  return {
    open: (await Promise.all(blocked)).flat(),
    skipped: skipped.items.filter((gap) => isRecent(gap) && isClosed(gap)).slice(0, SHOWN - open.items.length),
  };
}

function summary({ open, skipped }: Latest, total = 0): string | undefined {
  if (open.length > 0) return `${count(Math.max(total, open.length))} open`;
  return skipped.length > 0 ? 'No open gaps. Skipped in the last day:' : undefined;
}

/** Open gaps, then skipped ones: with `ON_GAP=skip` a gap is never seen open, yet a message was lost. */
export function LatestGaps(): VNode {
  const live = useLive('latest gaps', load);
  const total = useStats().data?.openGaps;
  const { open = [], skipped = [] } = live.data ?? {};
  const all = open.length > 0 ? '#/gaps' : skipped.length > 0 && '#/gaps?status=skipped';
  return (
    <Section title="Gaps" note={live.data && summary(live.data, total)} tools={all && <a href={all}>All gaps</a>}>
      <Loaded live={live}>
        {() =>
          all ? (
            <ul class="card">
              {open.map((blocked) => (
                <OpenGapRow key={blocked.gap.id} {...blocked} />
              ))}
              {skipped.map((gap) => (
                <SkippedGapRow key={gap.id} gap={gap} />
              ))}
            </ul>
          ) : (
            <Empty title="No open gaps" tone="good">
              No conversation is waiting for an overdue message.
            </Empty>
          )
        }
      </Loaded>
    </Section>
  );
}
