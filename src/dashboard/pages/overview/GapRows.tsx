import type { ComponentChildren, VNode } from 'preact';
import { Action } from '../../actions/Action.tsx';
import { replay } from '../../actions/conversations.tsx';
import { skipGap } from '../../actions/gaps.tsx';
import type { Conversation, Gap } from '../../api/types.ts';
import { count, plural, seqs, width } from '../../format.ts';
import { useLive } from '../../state/live.ts';
import { covers, outlineOf, wholeOf } from '../../strip/runs.ts';
import { Strip } from '../../strip/Strip.tsx';
import { Badge } from '../../ui/Badge.tsx';
import { ConversationLink } from '../../ui/ConversationLink.tsx';
import { Ago } from '../../ui/Time.tsx';
import { loadExcerpt } from '../conversation/excerpt.ts';

/** What lies around a skipped gap seldom changes, and takes four calls to read. */
const SURROUNDINGS_EVERY_MS = 30_000;
const RUNS_BEFORE = 4;
const RUNS_SHOWN = 8;

function Subject({ gap, children }: { gap: Gap; children: ComponentChildren }): VNode {
  return (
    <div class="gap-subject">
      <ConversationLink id={gap.conversationId} marked={gap} />
      <Badge word={gap.status} />
      <span class="details">
        {children}
        <span>
          flagged <Ago at={gap.flaggedAt} />
        </span>
      </span>
    </div>
  );
}

export function OpenGapRow({ gap, conversation }: { gap: Gap; conversation: Conversation }): VNode {
  return (
    <li class="gap-row open">
      <Subject gap={gap}>
        <b>Waiting for {seqs(conversation.missing[0] ?? gap)}</b>
        <span>{plural(conversation.backlog, 'message')} held</span>
      </Subject>
      <Strip runs={outlineOf(conversation)} cursor={conversation.appliedSeq} />
      <div class="buttons">
        <Action label="Skip gap" look="primary" run={() => skipGap(gap)} />
      </div>
    </li>
  );
}

function Surroundings({ gap }: { gap: Gap }): VNode | null {
  const key = `${gap.id} with ${gap.late} late`;
  const { data } = useLive(key, (get) => loadExcerpt(get, gap.conversationId, gap.fromSeq), SURROUNDINGS_EVERY_MS);
  if (!data) return null;
  const { conversation, runs } = data;
  const first = Math.max(0, runs.findIndex((run) => covers(run, gap.fromSeq)) - RUNS_BEFORE);
  return <Strip runs={wholeOf(conversation, runs.slice(first, first + RUNS_SHOWN))} cursor={conversation.appliedSeq} />;
}

export function SkippedGapRow({ gap }: { gap: Gap }): VNode {
  const lost = gap.missing === width(gap) ? seqs(gap) : `${count(gap.missing)} of ${seqs(gap)}`;
  return (
    <li class="gap-row">
      <Subject gap={gap}>
        <b>Went on without {lost}</b>
        {gap.late > 0 && <span>{count(gap.late)} came late</span>}
      </Subject>
      <Surroundings gap={gap} />
      <div class="buttons">
        {gap.late > 0 && <Action label="Replay" run={() => replay(gap.conversationId, gap, gap)} />}
      </div>
    </li>
  );
}
