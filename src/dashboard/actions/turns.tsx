import type { VNode } from 'preact';
import { path } from '../api/http.ts';
import type { RetryAllOutcome, Turn } from '../api/types.ts';
import { plural, seqs, width } from '../format.ts';
import { Action } from './Action.tsx';
import { post, type Question } from './run.ts';

async function retry(turn: Turn): Promise<string> {
  await post(path`v1/turns/${turn.id}/retry`);
  return `Retrying ${seqs(turn)}.`;
}

async function split(turn: Turn): Promise<string> {
  await post(path`v1/turns/${turn.id}/retry`, { split: true });
  return `Split ${seqs(turn)} into one turn per message.`;
}

function skip(turn: Turn): Question {
  return {
    title: `Give up ${seqs(turn)}?`,
    confirm: 'Skip',
    danger: true,
    body: (
      <p>
        <span class="id">{turn.conversationId}</span> goes on without this turn. It stays listed as failed, and a later
        retry delivers it out of order, as a replay.
        {width(turn) > 1 && ' If only one of its messages is bad, split the turn first.'}
      </p>
    ),
    async run() {
      await post(path`v1/turns/${turn.id}/skip`);
      return `Gave up ${seqs(turn)}.`;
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
      return `Retrying ${plural(count, 'turn')}.${more ? ' More remain: retry all again.' : ''}`;
    },
  };
}

/** The actions that apply to a turn as it stands. `urgent` makes Retry the main button. */
export function TurnActions({ turn, urgent }: { turn: Turn; urgent?: boolean }): VNode | null {
  const waiting = turn.status === 'retrying';
  if (!waiting && turn.status !== 'failed') return null;
  return (
    <>
      <Action label="Retry" look={urgent ? 'primary' : undefined} run={() => retry(turn)} />
      {width(turn) > 1 && <Action label="Split" run={() => split(turn)} />}
      {(waiting || turn.blocking) && <Action label="Skip turn" run={() => skip(turn)} />}
    </>
  );
}
