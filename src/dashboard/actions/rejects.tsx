import type { VNode } from 'preact';
import { asJson, countEnvelopes } from '../api/envelopes.ts';
import { GAP_LISTS } from '../api/gaps.ts';
import { asError, path, type Query, withQuery } from '../api/http.ts';
import { type JsonText, layOut } from '../api/json.ts';
import type { Gap, Page, Receipt, Reject, RetriedReject } from '../api/types.ts';
import { count, plural } from '../format.ts';
import { call } from '../state/session.ts';
import { allowsReplay, streamOf } from '../state/streams.ts';
import { Id } from '../ui/Id.tsx';
import { Json } from '../ui/Json.tsx';
import type { Listing } from '../ui/PagedList.tsx';
import { Sentence } from '../ui/Sentence.tsx';
import { Ago } from '../ui/Time.tsx';
import { Action } from './Action.tsx';
import { askAboutAll, exhaust } from './bulk.tsx';
import { gapsHolding, replayGaps } from './gaps.tsx';
import { act, hasCode, post, type Question, type Report, remove } from './run.ts';

const FATES: Record<Receipt['status'], string> = {
  stored: 'stored, to be delivered in order',
  held: 'held for its reorder window, and then delivered',
  stale: 'stale, and kept as a reject',
  duplicate: 'known already, so nothing changed',
  late: 'late, and not delivered until you replay',
};

/** Being accepted is not being delivered, so this says what became of each message. */
function reportOn(receipts: Receipt[]): Report {
  const sentences = Object.entries(FATES).flatMap(([status, fate]) => {
    const [first, ...others] = receipts.filter((receipt) => receipt.status === status);
    if (!first) return [];
    return others.length > 0
      ? `${count(others.length + 1)} messages: ${fate}.`
      : `${first.seq > 0 || status === 'stored' ? `Seq ${first.seq}` : 'The event'}: ${fate}.`;
  });
  const late = receipts.filter(({ status }) => status === 'late');
  const [about, another] = new Set(receipts.map(({ conversationId }) => conversationId));
  return {
    about: another === undefined ? about : undefined,
    text: sentences.join(' '),
    tone: receipts.every(({ status }) => status === 'stored') ? undefined : 'warn',
    next:
      late.length > 0 && late.every(({ conversationId }) => allowsReplay(streamOf(conversationId)))
        ? { label: 'Replay', run: () => gapsHolding(late).then(replayGaps) }
        : undefined,
  };
}

/** The envelope goes out as it was typed, so that its numbers keep their spelling. */
async function resubmit({ id }: Reject, envelope?: JsonText, allowGap = true): Promise<Report> {
  const body = envelope === undefined ? '{}' : `{"envelope":${envelope},"allowGap":${allowGap}}`;
  const { results, ...first } = await act<RetriedReject>(path`v1/rejects/${id}/retry`, { method: 'POST', body });
  return reportOn(results ?? [first]);
}

function draftOf({ payload, payloadEncoding }: Reject): string {
  if (payloadEncoding === 'json') return layOut(payload, 0);
  if (payloadEncoding === 'text') return JSON.parse(payload);
  return layOut('{"conversationId":"","seq":1,"body":null}', 0);
}

function readEnvelope(form: FormData): JsonText {
  try {
    return asJson(String(form.get('envelope')));
  } catch (thrown) {
    throw new Error(`That is not JSON: ${asError(thrown).message}`);
  }
}

function correct(reject: Reject): Question {
  const draft = draftOf(reject);
  const held = countEnvelopes(draft);
  let warnedOf: JsonText | undefined;
  return {
    title: 'Correct and resubmit',
    confirm: 'Resubmit',
    body: (
      <>
        <Origin {...reject} />
        <p>
          <Sentence text={reject.message} />
        </p>
        <label class="field">
          {held > 1 ? `${count(held)} envelopes` : 'Envelope'}
          <textarea class="source" name="envelope" rows={12} required spellcheck={false} defaultValue={draft} />
        </label>
        {held > 1 && (
          <label class="tick">
            <input name="drop" type="checkbox" /> Delete those that I have left out
          </label>
        )}
      </>
    ),
    run(form) {
      const envelope = readEnvelope(form);
      const kept = countEnvelopes(envelope);
      if (held > 1 && kept < held && !form.has('drop')) {
        throw new Error(`That is ${kept} of ${held}, and this is the only copy. Put the rest back, or tick the box.`);
      }
      return resubmit(reject, envelope, envelope === warnedOf).catch((thrown) => {
        if (!hasCode(thrown, 'seq_too_far') || envelope === warnedOf) throw thrown;
        warnedOf = envelope;
        throw new Error(`${asError(thrown).message} Nothing was stored. If you mean it, press Resubmit again.`);
      });
    },
  };
}

/** What a truncate has rejected would be accepted again as it is, so that is asked about first. */
function retry(reject: Reject): Question | Promise<Report> {
  if (reject.code !== 'seq_too_far') return resubmit(reject);
  return {
    title: 'Retry it with the same seq?',
    confirm: 'Retry',
    danger: true,
    body: (
      <>
        <Origin {...reject} />
        <p>
          Its seq was far ahead of its conversation. If it is accepted, every seq that is missing below it is waited
          for, and then flagged. If the seq is wrong, correct it instead.
        </p>
      </>
    ),
    run: () => resubmit(reject),
  };
}

/** A stale event sorts before its key's mark, so that has to come down first. */
function deliverStale(reject: Reject, id: string): Question {
  return {
    title: 'Deliver the stale events of this key?',
    confirm: 'Deliver',
    danger: true,
    body: (
      <>
        <Origin {...reject} />
        <p>
          The key forgets the newest value that it has had, and its stale events up to this one are delivered in their
          order, over what is there. Do this if that value was a mistake. If they are just old, delete them.
        </p>
      </>
    ),
    async run() {
      await post(path`v1/conversations/${id}/lower-mark`);
      const request = { conversationId: id, code: 'stale', throughId: reject.id };
      return { about: id, ...(await exhaust('v1/rejects/retry', request, (n) => `Took ${plural(n, 'stale event')}.`)) };
    },
  };
}

function Origin({ code, conversationId, receivedAt }: Reject): VNode {
  return (
    <p class="details">
      <code>{code}</code>
      {conversationId !== null && <Id id={conversationId} />}
      <Ago at={receivedAt} />
    </p>
  );
}

function discard(reject: Reject): Question {
  return {
    title: 'Delete this reject?',
    confirm: 'Delete',
    danger: true,
    body: (
      <>
        <Origin {...reject} />
        <div class="payload">
          <Json json={reject.payload} />
        </div>
        <p>This payload is deleted and will never be delivered. That cannot be undone.</p>
      </>
    ),
    async run() {
      await remove(path`v1/rejects/${reject.id}`);
      return { about: reject.conversationId ?? undefined, text: 'Deleted the reject.' };
    },
  };
}

export function RejectActions({ reject }: { reject: Reject }): VNode {
  const { code, conversationId } = reject;
  if (code === 'stale' && conversationId !== null) {
    return (
      <>
        <Action label="Deliver anyway" run={() => deliverStale(reject, conversationId)} />
        <Action label="Delete" look="danger" run={() => discard(reject)} />
      </>
    );
  }
  return (
    <>
      <Action label="Correct and resubmit" run={() => correct(reject)} />
      {reject.payloadEncoding === 'json' && <Action label="Retry" run={() => retry(reject)} />}
      <Action label="Delete" look="danger" run={() => discard(reject)} />
    </>
  );
}

async function isAnyIn(list: string, query: Query): Promise<boolean> {
  return (await call<Page<Gap | Reject>>(withQuery(list, { ...query, limit: 1 }))).items.length > 0;
}

export function retryAllRejects({ rows, name }: Listing<Reject>, code?: string): Question {
  return askAboutAll({
    title: `Retry ${name}?`,
    confirm: 'Retry all',
    effect:
      'Each is submitted again as it is, and stays here if it is refused. What a truncate has rejected is left out, ' +
      'unless this list is of one conversation: there it comes back, with its seq.',
    filters: { code },
    async run(filters) {
      const request = { ...filters, throughId: rows[0]?.id };
      const report = await exhaust('v1/rejects/retry', request, (n) => `Accepted ${plural(n, 'reject')}.`);
      const { stream, conversationId } = filters;
      const [anyLeft, anyLate] = await Promise.all([
        isAnyIn('v1/rejects', filters),
        isAnyIn('v1/gaps', { ...GAP_LISTS.late, stream, conversationId }),
      ]);
      const todo = [anyLeft && 'Others are still rejected.', anyLate && 'Late messages wait under Gaps for a replay.'];
      const text = [report.text, ...todo].filter(Boolean).join(' ');
      return { text, tone: report.tone ?? (anyLeft || anyLate ? 'warn' : undefined) };
    },
  });
}

export function deleteAllRejects({ rows, name }: Listing<Reject>, code?: string): Question {
  return askAboutAll({
    title: `Delete ${name}?`,
    confirm: 'Delete all',
    danger: true,
    effect: 'Their payloads are deleted and will never be delivered. That cannot be undone.',
    filters: { code },
    run: (filters) =>
      exhaust('v1/rejects/discard', { ...filters, throughId: rows[0]?.id }, (n) => `Deleted ${plural(n, 'reject')}.`),
  });
}
