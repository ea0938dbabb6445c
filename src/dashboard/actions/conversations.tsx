import type { VNode } from 'preact';
import { path } from '../api/http.ts';
import type { Conversation, Count } from '../api/types.ts';
import { plural, type SeqRange, seqs } from '../format.ts';
import { Id } from '../ui/Id.tsx';
import { Action } from './Action.tsx';
import { skipGapOf } from './gaps.tsx';
import { post, type Question, type Report, remove } from './run.ts';
import { SeqField } from './SeqField.tsx';
import { TurnActions } from './turns.tsx';

export async function pause(id: string): Promise<Report> {
  await post(path`v1/conversations/${id}/pause`);
  return { about: id, text: 'Paused. Messages are still stored; turns wait.' };
}

async function resume(id: string): Promise<Report> {
  await post(path`v1/conversations/${id}/resume`);
  return { about: id, text: 'Resumed.' };
}

export function replay(id: string, offered: SeqRange, allowed: SeqRange): Question {
  const bounds = { min: allowed.fromSeq, max: allowed.toSeq };
  return {
    title: 'Replay messages',
    confirm: 'Replay',
    body: (
      <>
        <p>
          Every stored message of <Id id={id} /> in this range goes to the handler, marked as a replay, even if it was
          applied before. The cursor stays where it is.
        </p>
        <div class="fields">
          <SeqField label="From seq" name="from" initial={offered.fromSeq} {...bounds} />
          <SeqField label="To seq" name="to" initial={offered.toSeq} {...bounds} />
        </div>
      </>
    ),
    async run(form) {
      const span = { fromSeq: Number(form.get('from')), toSeq: Number(form.get('to')) };
      const { count } = await post<Count>(path`v1/conversations/${id}/replay`, span);
      if (count === 0) throw new Error('No message is stored in that range.');
      return { about: id, text: `Replaying ${seqs(span)} in ${plural(count, 'turn')}.` };
    },
  };
}

export function erase({ conversationId, backlog }: Conversation): Question {
  return {
    title: 'Erase this conversation?',
    confirm: 'Erase for good',
    danger: true,
    body: (
      <p>
        Every body, reply, error and reject of <Id id={conversationId} /> is deleted.
        {backlog > 0 && ` ${plural(backlog, 'waiting message')} will never be delivered.`} This cannot be undone.
      </p>
    ),
    async run() {
      await remove(path`v1/conversations/${conversationId}`);
      return { about: conversationId, text: 'Erased.' };
    },
  };
}

/** The actions that would get a conversation moving again. */
export function Remedies({ of, urgent }: { of: Conversation; urgent?: boolean }): VNode {
  const look = urgent ? 'primary' : undefined;
  return (
    <>
      {of.paused && <Action label="Resume" look={look} run={() => resume(of.conversationId)} />}
      {of.gapId !== null && <Action label="Skip gap" look={of.paused ? undefined : look} run={() => skipGapOf(of)} />}
      {of.turn && <TurnActions turn={of.turn} urgent={urgent && !of.paused} />}
    </>
  );
}
