// Answers inorder when it asks for messages that the queue has lost.
import type { MissingEvent } from '../generated/api.ts';
import { BATCH_ENVELOPES, REQUEST_BYTES } from '../generated/limits.ts';
import { byteLength } from '../json.ts';
import { answerEvent, type IncomingRequest, type Trust } from '../signed.ts';
import type { Database } from './database.ts';

/** The seqs that inorder lacks, both ends included. */
export type MissingSeqs = MissingEvent['data'];

export interface FoundMessage {
  seq: number;
  body: unknown;
  /** As on your envelopes, where a conversation does not start at 1. */
  startSeq?: number;
}

type Reader = (range: MissingSeqs) => FoundMessage[] | Promise<FoundMessage[]>;

/** What `{"messages":[]}` leaves of an answer. inorder asks again for what did not fit. */
const ENVELOPES_BYTES = REQUEST_BYTES - 100;

// Sizes are added up before any body is read, so that a wide range of large messages costs little.
const STAMPED = `
SELECT m.seq, m.body FROM (
  SELECT seq, sum(bytes) OVER (ORDER BY seq) AS total FROM (
    SELECT seq, octet_length(body) AS bytes FROM inorder_messages
    WHERE conversation = ?1 AND seq BETWEEN ?2 AND ?3 AND body IS NOT NULL
    ORDER BY seq LIMIT ${BATCH_ENVELOPES}
  )
) AS sized
CROSS JOIN inorder_messages AS m ON m.conversation = ?1 AND m.seq = sized.seq
WHERE sized.total <= ${ENVELOPES_BYTES}
ORDER BY m.seq`;

/**
 * Answers the signed `missing` post that inorder sends to `GAP_SOURCE_URL` or the `GAP_SOURCE`
 * binding. `source` is the database that `stamp` wrote to, or a function that reads a table of your
 * own. A request that is not signed with the secret gets 401, and reads nothing.
 */
export function handleMissing<Statement>(
  request: IncomingRequest,
  trust: Trust,
  source: Database<Statement, { results: unknown[] }> | Reader,
): Promise<Response> {
  return answerEvent<MissingSeqs>(request, trust, 'missing', async ({ conversationId, fromSeq, toSeq }) => {
    if (typeof conversationId !== 'string' || !Number.isSafeInteger(fromSeq) || !Number.isSafeInteger(toSeq)) {
      return new Response('`data` must have `conversationId`, `fromSeq` and `toSeq`.', { status: 422 });
    }
    const range = { conversationId, fromSeq, toSeq };
    const found = await (typeof source === 'function' ? source(range) : readStamped(source, range));
    const headers = { 'content-type': 'application/json' };
    return new Response(`{"messages":[${envelopesThatFit(range, found).join()}]}`, { headers });
  });
}

async function readStamped<Statement>(
  db: Database<Statement, { results: unknown[] }>,
  { conversationId, fromSeq, toSeq }: MissingSeqs,
): Promise<FoundMessage[]> {
  const [answer] = await db.batch([db.prepare(STAMPED).bind(conversationId, fromSeq, toSeq)]);
  const rows = (answer?.results ?? []) as { seq: number; body: string }[];
  return rows.map(({ seq, body }) => ({ seq, body: JSON.parse(body) }));
}

/** The lowest seqs first, since those are what holds the conversation up. */
function envelopesThatFit({ conversationId, fromSeq, toSeq }: MissingSeqs, found: FoundMessage[]): string[] {
  const wanted = found.filter(({ seq }) => seq >= fromSeq && seq <= toSeq).sort((a, b) => a.seq - b.seq);
  const envelopes: string[] = [];
  let bytes = 0;
  for (const { seq, startSeq, body } of wanted.slice(0, BATCH_ENVELOPES)) {
    const envelope = JSON.stringify({ conversationId, seq, startSeq, body });
    bytes += byteLength(envelope) + 1;
    if (bytes > ENVELOPES_BYTES) break;
    envelopes.push(envelope);
  }
  return envelopes;
}
