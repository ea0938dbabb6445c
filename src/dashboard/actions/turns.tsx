import { Fragment, type VNode } from 'preact';
import { path } from '../api/http.ts';
import type { RetryAllOutcome, Turn } from '../api/types.ts';
import { plural, seqs, width } from '../format.ts';
import { Id } from '../ui/Id.tsx';
import { Action } from './Action.tsx';
import { type Outcome, post, type Question, type Report } from './run.ts';

const isGivenUp = (turn: Turn): boolean => turn.status === 'failed' && !turn.blocking;

/** Runs a turn again, whole or split. One that was given up comes out of order, so that asks first. */
function retry(turn: Turn, split: boolean): Outcome | Promise<Outcome> {
  async function run(): Promise<Report> {
    await post(path`v1/turns/${turn.id}/retry`, { split });
    const text = split ? `Split ${seqs(turn)} into one turn per message.` : `Retrying ${seqs(turn)}.`;
    return { about: turn.conversationId, text };
  }
  if (!isGivenUp(turn)) return run();
  return {
    title: `Deliver ${seqs(turn)} out of order?`,
    confirm: split ? 'Split' : 'Retry',
    body: (
      <p>
        <Id id={turn.conversationId} /> has gone on without this turn. The handler gets its{' '}
        {plural(width(turn), 'message')} as a replay, after any later ones that it has already had.
      </p>
    ),
    run,
  };
}

function skip(turn: Turn): Question {
  return {
    title: `Give up ${seqs(turn)}?`,
    confirm: 'Skip',
    danger: true,
    body: (
      <p>
        <Id id={turn.conversationId} /> goes on without this turn. It stays listed as failed, and a later retry delivers
        it out of order, as a replay.
        {width(turn) > 1 && ' If only one of its messages is bad, split the turn first.'}
      </p>
    ),
    async run() {
      await post(path`v1/turns/${turn.id}/skip`);
      return { about: turn.conversationId, text: `Gave up ${seqs(turn)}.` };
    },
  };
}

export function retryAll(status: 'failed' | 'retrying'): Question {
  return {
    title: `Retry every ${status} turn?`,
    confirm: 'Retry all',
    body: (
      <p>
        {status === 'failed'
          ? 'Each gets fresh attempts. Turns that were given up are delivered too, as replays.'
          : 'Each runs now instead of waiting for its next attempt.'}
      </p>
    ),
    async run() {
      const { count, more } = await post<RetryAllOutcome>('v1/turns/retry', { status });
      return { text: `Retrying ${plural(count, 'turn')}.${more ? ' More remain: retry all again.' : ''}` };
    },
  };
}

/** The actions that apply to a turn as it stands. `urgent` makes Retry the main button. */
export function TurnActions({ turn, urgent }: { turn: Turn; urgent?: boolean }): VNode | null {
  // A turn that is queued behind another can only wait, and one that has not run has nothing to retry.
  const isStalled = turn.status === 'failed' || (turn.status === 'retrying' && turn.blocking);
  if (!isStalled) return null;
  // The key keeps a click that was aimed at one turn from reaching the next.
  return (
    <Fragment key={turn.id}>
      {(turn.status === 'failed' || turn.attempt > 0) && (
        <Action label="Retry" look={urgent ? 'primary' : undefined} run={() => retry(turn, false)} />
      )}
      {width(turn) > 1 && <Action label="Split" run={() => retry(turn, true)} />}
      {turn.blocking && <Action label="Skip turn" run={() => skip(turn)} />}
    </Fragment>
  );
}
