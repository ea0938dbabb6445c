// Stamps messages inside the caller's own batch, with the SQL that the Rust producer runs.
import { InorderError } from '../errors.ts';
import { stampConversations, stampGuard, stampMessages } from '../generated/sql.ts';
import type { Envelope } from '../types.ts';
import { byteLength, type Database, failedWith, prepare } from './database.ts';

export type Outgoing<Body = unknown> = Pick<Envelope<Body>, 'conversationId' | 'body' | 'idempotencyKey'>;

// The consumer's limits. A message that it refused would have used up a seq, and left a gap.
const NAME_BYTES = 256;
const BODY_BYTES = 120_000;
const BODY_DEPTH = 64;
const BATCH_MESSAGES = 1000;
const BATCH_BYTES = 1_500_000;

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
  if (items.length > BATCH_MESSAGES || byteLength(messages) > BATCH_BYTES) {
    throw new InorderError('too_large', `One call stamps up to ${BATCH_MESSAGES} messages and ${BATCH_BYTES} bytes.`);
  }
  const conversations = JSON.stringify(Array.from(counts, ([id, count]) => ({ id, count })));
  const values = { conversations, messages, now: Date.now() };
  return [stampGuard, stampMessages, stampConversations].map((query) => prepare(db, query(values)));
}

/** True for the error of a batch that `stamp` aborted because it knew an idempotency key. */
export function isDuplicate(error: unknown): boolean {
  return failedWith(error, 'UNIQUE constraint failed: inorder_messages.');
}

function check({ conversationId, idempotencyKey, body, ...rest }: Outgoing, index: number): void {
  const [field] = Object.keys(rest);
  if (field) throw new InorderError('unknown_field', `\`${field}\` belongs inside \`body\`.`, { field, index });

  const rule = `must be 1 to ${NAME_BYTES} bytes of text with no control characters`;
  if (!isName(conversationId) || /^\.\.?$/.test(conversationId)) {
    throw invalid('conversationId', index, `${rule}, and not "." or ".."`);
  }
  if (idempotencyKey != null && !isName(idempotencyKey)) throw invalid('idempotencyKey', index, rule);

  const json: string | undefined = JSON.stringify(body ?? null);
  if (json === undefined) throw invalid('body', index, 'must be JSON');
  if (byteLength(json) > BODY_BYTES) {
    throw new InorderError('too_large', `\`body\` is over ${BODY_BYTES} bytes of JSON.`, { field: 'body', index });
  }
  if (nestsDeeper(JSON.parse(json), BODY_DEPTH)) throw invalid('body', index, `is over ${BODY_DEPTH} levels deep`);
}

function isName(name: unknown): boolean {
  return typeof name === 'string' && /^[^\p{Cc}\p{Surrogate}]+$/u.test(name) && byteLength(name) <= NAME_BYTES;
}

function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => nestsDeeper(inner, levels - 1));
}

function invalid(field: string, index: number, rule: string): InorderError {
  return new InorderError('invalid_field', `\`${field}\` ${rule}.`, { field, index });
}
