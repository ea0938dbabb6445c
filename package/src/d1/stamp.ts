// Stamps messages inside the caller's own batch, with the SQL that the Rust producer runs.
import { InorderError } from '../errors.ts';
import { BATCH_ENVELOPES, ID_BYTES, KEY_BYTES, REQUEST_BYTES } from '../generated/limits.ts';
import { stampConversations, stampGuard, stampMessages } from '../generated/sql.ts';
import { byteLength, refusalOf } from '../json.ts';
import type { Envelope } from '../types.ts';
import { type Database, failedWith, prepare } from './database.ts';

export type Outgoing<Body = unknown> = Pick<Envelope<Body>, 'conversationId' | 'body' | 'idempotencyKey'>;

/** A producer delivers nothing, so it has one stream and no turns. It keeps each body in its row. */
const AS_A_PRODUCER = { stream: 'default', quiet: null, nonce: null, text_count: 0 };

/**
 * Statements that give the messages their seqs and store them, to spread into your own batch. They
 * commit with your writes or not at all. Call `relay` afterwards to send them.
 *
 * A known `idempotencyKey` aborts the whole batch: test its error with `isDuplicate`.
 */
export function stamp<Body, Statement>(
  db: Pick<Database<Statement, unknown>, 'prepare'>,
  outgoing: Outgoing<Body>[],
): Statement[] {
  const counts = new Map<string, number>();
  const keys = new Set<string>();
  const items = outgoing.map((message, index) => {
    check(message, index);
    const { conversationId: id, idempotencyKey: key, body = null } = message;
    // Left to the database, a repeat would look like a batch that had landed before.
    if (key && keys.has(`${id}\n${key}`)) throw invalid('idempotencyKey', index, 'is used twice in this call');
    if (key) keys.add(`${id}\n${key}`);
    const place = (counts.get(id) ?? 0) + 1;
    counts.set(id, place);
    return { id, place, key, body };
  });
  const messages = JSON.stringify(items);
  if (items.length > BATCH_ENVELOPES || byteLength(messages) > REQUEST_BYTES) {
    throw new InorderError(
      'too_large',
      `One call stamps up to ${BATCH_ENVELOPES} messages and ${REQUEST_BYTES} bytes.`,
    );
  }
  const conversations = JSON.stringify(Array.from(counts, ([id, count]) => ({ id, count, beginPermit: 1 })));
  const values = { conversations, messages, now: Date.now(), ...AS_A_PRODUCER };
  return [stampGuard, stampMessages, stampConversations].map((query) => prepare(db, query(values)));
}

/** True for the error of a batch that `stamp` aborted because it knew an idempotency key. */
export function isDuplicate(error: unknown): boolean {
  return failedWith(error, 'UNIQUE constraint failed: inorder_messages.');
}

/** A message that the consumer refused would have used up a seq, and left a gap. */
function check({ conversationId, idempotencyKey, body, ...rest }: Outgoing, index: number): void {
  const [field] = Object.keys(rest);
  if (field) throw new InorderError('unknown_field', `\`${field}\` belongs inside \`body\`.`, { field, index });

  const rule = (bytes: number) => `must be 1 to ${bytes} bytes of text with no control characters`;
  if (!isName(conversationId, ID_BYTES) || /^\.\.?$/.test(conversationId)) {
    throw invalid('conversationId', index, `${rule(ID_BYTES)}, and not "." or ".."`);
  }
  if (idempotencyKey != null && !isName(idempotencyKey, KEY_BYTES)) {
    throw invalid('idempotencyKey', index, rule(KEY_BYTES));
  }
  const refusal = refusalOf(body, { field: 'body', index });
  if (refusal) throw refusal;
}

function isName(name: unknown, maxBytes: number): boolean {
  return typeof name === 'string' && /^[^\p{Cc}\p{Surrogate}]+$/u.test(name) && byteLength(name) <= maxBytes;
}

function invalid(field: string, index: number, rule: string): InorderError {
  return new InorderError('invalid_field', `\`${field}\` ${rule}.`, { field, index });
}
