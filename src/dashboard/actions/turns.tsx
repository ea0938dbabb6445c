import { Fragment, type VNode } from 'preact';
import { path } from '../api/http.ts';
import type { CancelOutcome, Conversation, Turn } from '../api/types.ts';
import { count, plural, seqs, width } from '../format.ts';
import { now } from '../state/clock.ts';
import { call } from '../state/session.ts';
import { unit, unitOf } from '../state/streams.ts';
import { Id } from '../ui/Id.tsx';
import type { Listing } from '../ui/PagedList.tsx';
import { Action } from './Action.tsx';
import { askAboutAll, exhaust, latest } from './bulk.tsx';
import { useCurrent } from './current.ts';
import { hasCode, inOwnWords, type Outcome, post, type Question, type Report } from './run.ts';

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
        <Id id={turn.conversationId} /> has gone on without {plural(width(turn), 'message')}. A retry applies that after
        any later ones, and so perhaps over newer state.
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
        <Id id={turn.conversationId} /> goes on without it. It is listed as dismissed, and a later retry delivers it out
        of order.
        {width(turn) > 1 && ' If only one of its messages is bad, split the turn first.'}
      </p>
    ),
    async run() {
      await post(path`v1/turns/${turn.id}/skip`);
      return { about: turn.conversationId, text: `Gave up ${seqs(turn)}.` };
    },
  };
}

async function dismiss(turn: Turn): Promise<Report> {
  await post(path`v1/turns/${turn.id}/skip`);
  return { about: turn.conversationId, text: `Dismissed ${seqs(turn)}. It can still be retried.` };
}

function Backlog({ of, behind }: { of: Conversation; behind: Turn }): VNode {
  const waiting = Math.max(0, useCurrent(of).backlog - (behind.replay ? 0 : width(behind)));
  return (
    <label class="tick">
      <input type="hidden" name="shown" value={waiting} />
      <input name="drop" type="checkbox" /> Also give up every message that waits behind it ({count(waiting)})
    </label>
  );
}

async function cancel(turn: Turn): Promise<Question> {
  const id = turn.conversationId;
  const readConversation = (): Promise<Conversation> => call(path`v1/conversations/${id}`);
  return {
    title: `Cancel the turn of ${seqs(turn)}?`,
    confirm: 'Cancel turn',
    danger: true,
    body: (
      <>
        <p>
          Its call is aborted, and <Id id={id} /> goes on without it. The next turn is told so.
        </p>
        <Backlog of={await readConversation()} behind={turn} />
      </>
    ),
    async run(form) {
      const request = { turnId: turn.id, dropBacklog: form.has('drop'), maxDropped: Number(form.get('shown')) };
      try {
        const { dropped } = await post<CancelOutcome>(path`v1/conversations/${id}/cancel`, request);
        const others = dropped > 0 ? ` Gave up ${plural(dropped, 'waiting message')}.` : '';
        return { about: id, text: `Cancelled ${seqs(turn)}.${others}` };
      } catch (thrown) {
        const hasEnded = hasCode(thrown, 'conversation_changed') && (await readConversation()).turn?.id !== turn.id;
        if (!hasEnded) inOwnWords(thrown);
        return { about: id, text: 'That turn has ended, so nothing was cancelled.', tone: 'warn' };
      }
    },
  };
}

/** The list is by conversation, so where it has further pages, the bound is the moment of asking. */
function seenThrough({ rows, more }: Listing<Turn>): string | undefined {
  return more ? new Date(now.peek()).toISOString() : latest(rows.map((turn) => turn.updatedAt));
}

export function retryAll(listing: Listing<Turn>, status: 'failed' | 'retrying'): Question {
  const givenUp = listing.rows.filter(isGivenUp).length;
  const which = listing.more ? 'Any that were given up' : `The ${count(givenUp)} that had been given up`;
  const disorder = listing.more || givenUp > 0 ? ` ${which} will come out of order.` : '';
  const updatedThrough = seenThrough(listing);
  return askAboutAll({
    title: `Retry ${listing.name}?`,
    confirm: 'Retry all',
    effect:
      status === 'failed'
        ? `Each gets fresh attempts.${disorder}`
        : 'Each runs now instead of waiting for its next attempt.',
    run: (filters) =>
      exhaust(
        'v1/turns/retry',
        { ...filters, status, queued: false, updatedThrough },
        (n) => `Retrying ${plural(n, unit.value)}.`,
      ),
  });
}

export function dismissAll(listing: Listing<Turn>): Question {
  const updatedThrough = seenThrough(listing);
  return askAboutAll({
    title: `Give up ${listing.name}?`,
    confirm: 'Dismiss all',
    danger: true,
    effect:
      'Each conversation goes on without what has failed. They are listed as dismissed, and can be retried one by one.',
    run: (filters) =>
      exhaust(
        'v1/turns/skip',
        { ...filters, status: 'failed', updatedThrough },
        (n) => `Dismissed ${plural(n, unit.value)}.`,
      ),
  });
}

/** The actions that apply to a turn as it stands. `urgent` makes Retry the main button. */
export function TurnActions({ turn, urgent }: { turn: Turn; urgent?: boolean }): VNode | null {
  if (turn.status === 'running') return <Action key={turn.id} label="Cancel turn" run={() => cancel(turn)} />;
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
      {turn.blocking && <Action label={`Skip ${unitOf(turn.conversationId)}`} run={() => skip(turn)} />}
      {isGivenUp(turn) && !turn.dismissed && <Action label="Dismiss" run={() => dismiss(turn)} />}
    </Fragment>
  );
}
