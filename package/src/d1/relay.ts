// Sends what `stamp` stored. A cursor marks what the queue has taken, so a crash loses nothing.
import { QUEUE_BATCH_MESSAGES, QUEUE_MESSAGE_BYTES } from '../generated/limits.ts';
import { relayHeads, relayHeadsSent, relaySent, relayUnsent } from '../generated/sql.ts';
import { byteLength } from '../json.ts';
import { type Database, prepare } from './database.ts';

/** A Queue producer binding. */
export interface QueueProducer {
  send(body: string, options: { contentType: 'text' }): Promise<unknown>;
}

export interface RelayOptions {
  /** How long a conversation is quiet before its head is announced. Default 30,000. */
  quietMs?: number;
}

/** Four queries a round, so a call stays under the 50 that the Free plan gives an invocation. */
const MAX_ROUNDS = 10;
const ROUND = { conversations: 100, depth: 1000, bytes: 1_000_000 };

/**
 * Sends every stamped message that the queue has not taken yet. Call it after each batch, and from
 * a cron trigger for what a failure left behind. Calls may overlap: inorder drops the duplicates.
 *
 * It also announces the head of each conversation that has gone quiet, so that inorder can flag a
 * last message that the queue lost. `more` is true when it stopped at its bound for one call.
 */
export async function relay<Statement>(
  db: Database<Statement, { results: unknown[] }>,
  queue: QueueProducer,
  { quietMs = 30_000 }: RelayOptions = {},
): Promise<{ sent: number; more: boolean }> {
  let sent = 0;
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const found = await db.batch([
      prepare(db, relayUnsent(ROUND)),
      prepare(db, relayHeads({ before: Date.now() - quietMs, conversations: ROUND.conversations })),
    ]);
    const [envelopes = [], heads = []] = found.map(({ results }) =>
      results.map((row) => (row as { json: string }).json),
    );
    if (envelopes.length + heads.length === 0) return { sent, more: false };

    for (const body of pack([...envelopes, ...heads])) await queue.send(body, { contentType: 'text' });
    await db.batch([
      prepare(db, relaySent({ sent: JSON.stringify(lastOfEach(envelopes)), now: Date.now() })),
      prepare(db, relayHeadsSent({ heads: `[${heads.join()}]` })),
    ]);
    sent += envelopes.length;
  }
  return { sent, more: true };
}

/** Joins envelopes into as few queue messages as will hold them, since each message is billed. */
function* pack(envelopes: string[]): Generator<string> {
  let group: string[] = [];
  let bytes = 0;
  for (const envelope of envelopes) {
    const size = byteLength(envelope) + 1;
    if (group.length === QUEUE_BATCH_MESSAGES || (group.length > 0 && bytes + size >= QUEUE_MESSAGE_BYTES)) {
      yield `[${group.join()}]`;
      [group, bytes] = [[], 0];
    }
    group.push(envelope);
    bytes += size;
  }
  yield `[${group.join()}]`;
}

function lastOfEach(envelopes: string[]): { conversationId: string; seq: number }[] {
  const seqs = new Map<string, number>();
  for (const envelope of envelopes) {
    const { conversationId, seq } = JSON.parse(envelope);
    seqs.set(conversationId, seq);
  }
  return Array.from(seqs, ([conversationId, seq]) => ({ conversationId, seq }));
}
