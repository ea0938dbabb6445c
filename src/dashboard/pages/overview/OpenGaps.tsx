import type { VNode } from 'preact';
import { Action } from '../../actions/Action.tsx';
import { skipGap } from '../../actions/gaps.tsx';
import { path, withQuery } from '../../api/http.ts';
import type { Conversation, Gap, Page } from '../../api/types.ts';
import { plural, seqs } from '../../format.ts';
import { type Get, useLive } from '../../state/live.ts';
import { outlineOf } from '../../strip/runs.ts';
import { Strip } from '../../strip/Strip.tsx';
import { ConversationLink } from '../../ui/ConversationLink.tsx';
import { Section } from '../../ui/Layout.tsx';
import { Empty, Loaded } from '../../ui/States.tsx';
import { Ago } from '../../ui/Time.tsx';

const SHOWN = 4;

interface Blocked {
  gap: Gap;
  conversation: Conversation;
}

async function load(get: Get): Promise<Page<Blocked>> {
  const { items, nextCursor } = await get<Page<Gap>>(withQuery('v1/gaps', { status: 'open', limit: SHOWN }));
  const blocked = items.map(async (gap) => ({
    gap,
    conversation: await get<Conversation>(path`v1/conversations/${gap.conversationId}`),
  }));
  return { items: await Promise.all(blocked), nextCursor };
}

function Row({ gap, conversation }: Blocked): VNode {
  return (
    <li class="open-gap">
      <div>
        <ConversationLink id={gap.conversationId} />
        <span class="details">
          <b>Waiting for {seqs(conversation.missing[0] ?? gap)}</b>
          <span>{plural(conversation.backlog, 'message')} held</span>
          <span>
            flagged <Ago at={gap.flaggedAt} />
          </span>
        </span>
      </div>
      <Strip runs={outlineOf(conversation)} cursor={conversation.appliedSeq} />
      <Action label="Skip gap" look="primary" run={() => skipGap(gap)} />
    </li>
  );
}

export function OpenGaps(): VNode {
  const live = useLive('open gaps', load);
  return (
    <Section title="Open gaps" tools={live.data?.nextCursor && <a href="#/gaps">All open gaps</a>}>
      <Loaded live={live}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty title="No open gaps" tone="good">
              No conversation is waiting for an overdue message.
            </Empty>
          ) : (
            <ul class="card alarming">
              {items.map((blocked) => (
                <Row key={blocked.gap.id} {...blocked} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Section>
  );
}
