import { asError, path } from '../api/http.ts';
import { layOut } from '../api/json.ts';
import type { Receipt, Reject } from '../api/types.ts';
import { call } from '../state/session.ts';
import { Id } from '../ui/Id.tsx';
import { Json } from '../ui/Json.tsx';
import { Sentence } from '../ui/Sentence.tsx';
import { Ago } from '../ui/Time.tsx';
import { type Question, type Report, remove } from './run.ts';

/** The envelope goes out as it was typed, so that its numbers keep their spelling. */
async function resubmit(reject: Reject, envelope?: string): Promise<Report> {
  const body = envelope === undefined ? '{}' : `{"envelope":${envelope}}`;
  const { conversationId, status } = await call<Receipt>(path`v1/rejects/${reject.id}/retry`, { method: 'POST', body });
  return { about: conversationId, text: `Accepted: ${status}.` };
}

export const retryReject = (reject: Reject): Promise<Report> => resubmit(reject);

function draft({ payload, payloadEncoding }: Reject): string {
  if (payloadEncoding === 'json') return layOut(payload, 0);
  if (payloadEncoding === 'text') return JSON.parse(payload);
  return layOut('{"conversationId":"","seq":1,"body":null}', 0);
}

export function correctReject(reject: Reject): Question {
  return {
    title: 'Correct and resubmit',
    confirm: 'Resubmit',
    body: (
      <>
        <p>
          <Sentence text={reject.message} />
        </p>
        <label class="field">
          Envelope
          <textarea class="source" name="envelope" rows={12} required spellcheck={false} defaultValue={draft(reject)} />
        </label>
      </>
    ),
    run(form) {
      const envelope = String(form.get('envelope'));
      try {
        JSON.parse(envelope);
      } catch (thrown) {
        throw new Error(`That is not JSON: ${asError(thrown).message}`);
      }
      return resubmit(reject, envelope);
    },
  };
}

export function deleteReject(reject: Reject): Question {
  return {
    title: 'Delete this reject?',
    confirm: 'Delete',
    danger: true,
    body: (
      <>
        <p class="details">
          <code>{reject.code}</code>
          {reject.conversationId !== null && <Id id={reject.conversationId} />}
          <Ago at={reject.receivedAt} />
        </p>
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
