import type { VNode } from 'preact';
import { path, withQuery } from '../api/http.ts';
import type { Conversation, Count } from '../api/types.ts';
import { plural, type SeqRange, seqs } from '../format.ts';
import { Id } from '../ui/Id.tsx';
import { Action } from './Action.tsx';
import { useCurrent } from './current.ts';
import { readGap, skipGap } from './gaps.tsx';
import { inOwnWords, post, type Question, type Report, remove } from './run.ts';
import { SeqField } from './SeqField.tsx';
import { RemoveWildSeq } from './truncate.tsx';
import { TurnActions } from './turns.tsx';

export async function pause(id: string): Promise<Report> {
  await post(path`v1/conversations/${id}/pause`);
  return { about: id, text: 'Paused. Messages are still stored, and wait.' };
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
      if (span.fromSeq > span.toSeq) throw new Error('The range is backwards: “From seq” must not be above “To seq”.');
      const { count } = await post<Count>(path`v1/conversations/${id}/replay`, span);
      if (count === 0) throw new Error('No message is stored in that range.');
      return { about: id, text: `Replaying ${seqs(span)} in ${plural(count, 'turn')}.` };
    },
  };
}

function Erasure(seen: Conversation): VNode {
  const { conversationId, backlog } = useCurrent(seen);
  return (
    <p>
      <input type="hidden" name="shown" value={backlog} />
      Every body, reply, error and reject of <Id id={conversationId} /> is deleted.
      {backlog > 0 && ` ${plural(backlog, 'waiting message')} will never be delivered.`} This cannot be undone.
    </p>
  );
}

function removeAsShown(id: string, form: FormData, forget: boolean): Promise<unknown> {
  const query = { forget, maxBacklog: Number(form.get('shown')) };
  return remove(withQuery(path`v1/conversations/${id}`, query)).catch(inOwnWords);
}

export function erase(conversation: Conversation): Question {
  const id = conversation.conversationId;
  return {
    title: 'Erase this conversation?',
    confirm: 'Erase for good',
    danger: true,
    body: <Erasure {...conversation} />,
    async run(form) {
      await removeAsShown(id, form, false);
      return { about: id, text: 'Erased.' };
    },
  };
}

export function forget(conversation: Conversation): Question {
  const id = conversation.conversationId;
  return {
    title: 'Forget this conversation?',
    confirm: 'Forget for good',
    danger: true,
    body: (
      <>
        <Erasure {...conversation} />
        <p>
          Its seqs, keys, gaps and alerts go too, which suits a producer that has restarted its counter. An old message
          that is sent again is then delivered as new.
        </p>
      </>
    ),
    async run(form) {
      await removeAsShown(id, form, true);
      return { about: id, text: 'Forgotten. Its next message starts a new conversation.' };
    },
  };
}

/** The actions that would get a conversation moving again. */
export function Remedies({ of, urgent }: { of: Conversation; urgent?: boolean }): VNode {
  const { gapId } = of;
  const look = urgent ? 'primary' : undefined;
  return (
    <>
      {of.paused && <Action label="Resume" look={look} run={() => resume(of.conversationId)} />}
      {of.looksWild && <RemoveWildSeq id={of.conversationId} urgent={urgent && !of.paused} />}
      {gapId !== null && (
        <Action
          key={gapId}
          label="Skip gap"
          look={of.paused || of.looksWild ? undefined : look}
          run={() => readGap(gapId).then(skipGap)}
        />
      )}
      {of.turn && <TurnActions turn={of.turn} urgent={urgent && !of.paused} />}
    </>
  );
}
