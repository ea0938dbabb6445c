import type { VNode } from 'preact';
import { GapActions } from '../../actions/gaps.tsx';
import { findConversation, readFates } from '../../api/conversation.ts';
import type { Get } from '../../api/http.ts';
import type { Conversation, Gap } from '../../api/types.ts';
import { plural, sizeOf } from '../../format.ts';
import { useLive } from '../../state/live.ts';
import { type Run, runsOf, wholeOf } from '../../strip/runs.ts';
import { Strip } from '../../strip/Strip.tsx';
import { Badge } from '../../ui/Badge.tsx';
import { ConversationLink } from '../../ui/ConversationLink.tsx';
import { GapProgress } from '../../ui/GapProgress.tsx';
import { Ago } from '../../ui/Time.tsx';

/** What lies around a gap seldom changes unless the gap does. */
const SURROUNDINGS_EVERY_MS = 30_000;
const SEQS_AROUND = 3;
const RUNS_SHOWN = 6;

async function loadSurroundings(get: Get, gap: Gap): Promise<{ conversation: Conversation; runs: Run[] } | null> {
  const conversation = await findConversation(get, gap.conversationId);
  if (!conversation) return null;
  const fromSeq = Math.max(conversation.startSeq, gap.fromSeq - SEQS_AROUND);
  const toSeq = Math.min(conversation.headSeq, gap.toSeq + SEQS_AROUND);
  const fates = await readFates(get, gap.conversationId, { fromSeq, toSeq }, RUNS_SHOWN);
  return { conversation, runs: wholeOf(conversation, runsOf(conversation, fates, [])) };
}

export function GapRow({ gap }: { gap: Gap }): VNode {
  const isOpen = gap.status === 'open';
  const key = [gap.id, gap.status, ...[gap.awaiting, gap.lost, gap.undelivered].map(sizeOf)].join();
  const { data } = useLive(key, (get) => loadSurroundings(get, gap), isOpen ? undefined : SURROUNDINGS_EVERY_MS);
  return (
    <li class={isOpen ? 'gap-row open' : 'gap-row'}>
      <div class="gap-subject">
        <ConversationLink id={gap.conversationId} marked={gap} />
        <Badge word={gap.status} />
        <GapProgress gap={gap}>
          {isOpen && data && <span>{plural(data.conversation.backlog, 'message')} held</span>}
          <span>
            flagged <Ago at={gap.flaggedAt} />
          </span>
        </GapProgress>
      </div>
      {data && <Strip runs={data.runs} cursor={data.conversation.appliedSeq} />}
      <div class="buttons">
        <GapActions gap={gap} urgent />
      </div>
    </li>
  );
}
