import type { VNode } from 'preact';
import { Remedies } from '../../actions/conversations.tsx';
import { count } from '../../format.ts';
import { streamHref, streams } from '../../state/streams.ts';
import { wholeOf } from '../../strip/runs.ts';
import { Legend, Strip } from '../../strip/Strip.tsx';
import { Badge, toneOf } from '../../ui/Badge.tsx';
import { Fact } from '../../ui/Fact.tsx';
import { Clipped } from '../../ui/Json.tsx';
import { Sentence } from '../../ui/Sentence.tsx';
import { Age, Countdown } from '../../ui/Time.tsx';
import { TurnProgress } from '../../ui/TurnProgress.tsx';
import { Deadline } from './Deadline.tsx';
import type { Excerpt } from './excerpt.ts';
import { reveal } from './marks.ts';

/** Why the conversation stands where it does, what would move it, and the picture of it. */
export function Status({ conversation, runs }: Excerpt): VNode {
  const { state, reason, turn, oldestWaitingAt, lockedUntil, missing, stream } = conversation;
  const hasStreams = streams.value.length > 1;
  const resting = conversation.deliver
    ? 'Nothing is waiting to be delivered in order.'
    : 'A plain log: its messages get no turns.';
  return (
    <section class="card status" aria-label="Status">
      <div class={`verdict ${toneOf(state)}`}>
        <div>
          <p>
            <Badge word={state} />{' '}
            <strong>
              <Sentence text={reason ?? resting} />
            </strong>
          </p>
          {turn && <TurnProgress turn={turn} />}
          {turn?.lastError && <Clipped class="error" text={turn.lastError} />}
        </div>
        <div class="buttons">
          <Remedies of={conversation} urgent />
        </div>
      </div>
      <div class="picture">
        <Strip runs={wholeOf(conversation, runs)} cursor={conversation.appliedSeq} onPick={reveal} />
        <div class="caption">
          <Legend runs={runs} />
          {missing[0] && <Deadline at={missing[0].deadline} />}
        </div>
      </div>
      <dl class="facts">
        <Fact title="Cursor">{conversation.appliedSeq}</Fact>
        <Fact title="Head">{conversation.headSeq}</Fact>
        <Fact title="Backlog">{count(conversation.backlog)}</Fact>
        <Fact title="Missing">{count(conversation.missingCount)}</Fact>
        <Fact title="Oldest waiting">{oldestWaitingAt ? <Age at={oldestWaitingAt} /> : '–'}</Fact>
        {hasStreams && (
          <Fact title="Stream">
            <a href={streamHref(stream)}>{stream}</a>
          </Fact>
        )}
        {lockedUntil && (
          <Fact title="Writer’s lock ends">
            <Countdown at={lockedUntil} />
          </Fact>
        )}
      </dl>
    </section>
  );
}
