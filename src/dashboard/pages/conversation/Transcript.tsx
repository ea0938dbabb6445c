import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { Action } from '../../actions/Action.tsx';
import { readGap, replayGaps } from '../../actions/gaps.tsx';
import { TurnActions } from '../../actions/turns.tsx';
import type { Conversation, Message, Turn } from '../../api/types.ts';
import { capital, overlap, range, seqs } from '../../format.ts';
import { allowsReplay, unitOf } from '../../state/streams.ts';
import { covers, type Kind, type Run } from '../../strip/runs.ts';
import { nameOf } from '../../strip/Strip.tsx';
import { Badge } from '../../ui/Badge.tsx';
import { Clipped, Json } from '../../ui/Json.tsx';
import { Ago } from '../../ui/Time.tsx';
import { statusOf, TurnProgress } from '../../ui/TurnProgress.tsx';
import { Deadline } from './Deadline.tsx';
import { entriesOf } from './entries.ts';
import type { Excerpt } from './excerpt.ts';
import { lineId, markedSeqs, reveal } from './marks.ts';

const LONG_SEQ = 7;

const NOTES: Partial<Record<Kind, string>> = {
  waiting: 'Waiting to be delivered',
  buffered: 'Held until the seqs before it arrive or are skipped',
  late: 'Arrived after it was skipped. Only a replay delivers it',
  replaying: 'Its replay is under way',
  missing: 'Has not arrived',
  skipped: 'Skipped: the conversation went on without it',
  gone: 'Erased or expired',
};

function isMarked(run: Run): boolean {
  const marked = markedSeqs();
  return marked !== undefined && overlap(run, marked);
}

function Line({ run, children }: { run: Run; children: ComponentChildren }): VNode {
  return (
    <div
      class={range(run).length > LONG_SEQ ? 'line long' : 'line'}
      id={lineId(run)}
      tabIndex={-1}
      aria-current={isMarked(run) ? 'location' : undefined}
    >
      <span class={`seq ${run.kind}`} title={nameOf(run.kind)}>
        {range(run)}
      </span>
      {children}
    </div>
  );
}

function MessageLine({ run, message }: { run: Run; message: Message }): VNode {
  const { seq, parentSeq, body, receivedAt } = message;
  const branches = parentSeq !== null && parentSeq !== seq - 1;
  return (
    <Line run={run}>
      <Json json={body} />
      <span class="details">
        {branches && <span>{parentSeq === 0 ? 'new root' : `extends ${parentSeq}`}</span>}
        <Ago at={receivedAt} />
      </span>
    </Line>
  );
}

function Lines({ runs }: { runs: Run[] }): VNode {
  return <>{runs.map((run) => run.message && <MessageLine key={run.fromSeq} run={run} message={run.message} />)}</>;
}

function TurnEntry({ turn, runs }: { turn: Turn; runs: Run[] }): VNode {
  return (
    <li class="entry">
      <div class="entry-head">
        <Badge word={statusOf(turn)} />
        <span class="turn-name" title={`Turn ${turn.id}`}>
          {unitOf(turn.conversationId) === 'turn' ? `Turn of ${seqs(turn)}` : capital(seqs(turn))}
        </span>
        <TurnProgress turn={turn} />
        {/* The actions of a turn that holds the conversation are at the top of the page. */}
        <div class="buttons">{!turn.blocking && <TurnActions turn={turn} />}</div>
      </div>
      <Lines runs={runs} />
      {turn.lastError && (
        <div class="line">
          <span class="label">Error</span>
          <Clipped class={turn.status === 'done' ? 'error overcome' : 'error'} text={turn.lastError} />
        </div>
      )}
      {turn.reply !== 'null' && (
        <div class="line reply">
          <span class="label">Reply</span>
          <Json json={turn.reply} />
        </div>
      )}
    </li>
  );
}

function HoleEntry({ run, conversation }: { run: Run; conversation: Conversation }): VNode {
  const awaited = conversation.missing.find((hole) => covers(hole, run.fromSeq));
  return (
    <li class={`entry hole ${run.kind}`}>
      <Line run={run}>
        <span>{NOTES[run.kind] ?? capital(nameOf(run.kind))}</span>
        {awaited && <Deadline at={awaited.deadline} />}
      </Line>
    </li>
  );
}

function LooseEntry({ first: { kind, gapId }, runs, stream }: { first: Run; runs: Run[]; stream: string }): VNode {
  return (
    <li class="entry">
      <div class="entry-head">
        <Badge word={kind} />
        <span class="details">{NOTES[kind]}</span>
        <div class="buttons">
          {kind === 'late' && gapId && allowsReplay(stream) && (
            <Action label="Replay" run={async () => replayGaps([await readGap(gapId)])} />
          )}
        </div>
      </div>
      <Lines runs={runs} />
    </li>
  );
}

export function Transcript({ conversation, runs, turns, moreTurns }: Excerpt): VNode {
  // Only on arrival: a refresh must not pull the reader back.
  useEffect(() => {
    const first = runs.find(isMarked);
    if (first) reveal(first);
  }, []);
  return (
    <ol class="card list">
      {entriesOf(runs, turns).map(({ key, turn, runs }) => {
        const [first] = runs;
        if (turn) return <TurnEntry key={key} turn={turn} runs={runs} />;
        if (first?.message) return <LooseEntry key={key} first={first} runs={runs} stream={conversation.stream} />;
        return first && <HoleEntry key={key} run={first} conversation={conversation} />;
      })}
      {moreTurns && <li class="entry hole">These seqs have more turns than the {turns.length} that are shown.</li>}
    </ol>
  );
}
