// For callers that read the history, call a model, and then append.
import { hasCode } from './errors.ts';
import type { Conversation, Lock, Receipt } from './generated/api.ts';
import { withHeartbeat } from './timing.ts';
import { conversationPath } from './transport.ts';
import type { CallOptions, Envelope, Listing, Message } from './types.ts';

/** Each retry pays for the model again while the user waits, so a third loss is theirs to see. */
const MAX_SILENT_RETRIES = 2;

/** The calls of the client that a writer makes. */
interface WriterCalls<Body> {
  appendBatch(envelopes: Envelope<Body>[], options: CallOptions): Promise<Receipt[]>;
  conversation(id: string, options: CallOptions): Promise<Conversation>;
  messages(id: string, options: CallOptions & { afterSeq: number }): Listing<Message<Body>>;
  request<Answer>(method: 'POST', path: string, body: unknown, options?: CallOptions): Promise<Answer>;
}

interface WriterOptions extends CallOptions {
  /** False makes a new conversation a plain log, with no turns. */
  deliver?: boolean;
}

export interface OptimisticOptions extends WriterOptions {
  /** How often to start again without a word. Default 2. */
  retries?: 0 | 1 | 2;
  /** Read only the last so many seqs. The default is the whole history. */
  last?: number;
}

export interface LockOptions extends WriterOptions {
  /** How long the lock outlives a writer that dies. Default 15,000. */
  leaseMs?: number;
}

/** Makes the bodies to append after `history`. `attempt` counts from 1. */
export type Compose<Body> = (history: Message<Body>[], attempt: number) => Body[] | Promise<Body[]>;

export interface HeldLock<Body> {
  /** The conversation's head when the lock was taken; 0 for a new one. */
  headSeq: number;
  /** Aborts when the lock is lost, or the caller's own signal aborts. Pass it to the model call. */
  signal: AbortSignal;
  /** Appends the bodies, all or none. Throws `lock_lost` if the lock has lapsed. */
  append(bodies: Body[]): Promise<Receipt[]>;
}

export async function optimistic<Body>(
  client: WriterCalls<Body>,
  conversationId: string,
  compose: Compose<Body>,
  options: OptimisticOptions,
): Promise<Receipt[]> {
  const { deliver, signal } = options;
  const retries = Math.min(options.retries ?? MAX_SILENT_RETRIES, MAX_SILENT_RETRIES);
  for (let attempt = 1; ; attempt++) {
    const { headSeq, history } = await readHistory(client, conversationId, options);
    const envelopes = (await compose(history, attempt)).map((body, index) => ({
      conversationId,
      body,
      deliver,
      expectedSeq: index === 0 ? headSeq : undefined,
    }));
    try {
      return await client.appendBatch(envelopes, { signal });
    } catch (error) {
      const again = attempt <= retries && hasCode(error, 'conversation_changed');
      if (!again) throw error;
    }
  }
}

async function readHistory<Body>(
  client: WriterCalls<Body>,
  id: string,
  { last = Number.POSITIVE_INFINITY, signal }: OptimisticOptions,
): Promise<{ headSeq: number; history: Message<Body>[] }> {
  // The list alone does not give the head: erased and expired messages are not in it.
  let headSeq: number;
  try {
    ({ headSeq } = await client.conversation(id, { signal }));
  } catch (error) {
    if (hasCode(error, 'not_found')) return { headSeq: 0, history: [] };
    throw error;
  }
  const afterSeq = Math.max(0, headSeq - last);
  const history = await client.messages(id, { afterSeq, signal }).toArray();
  return { headSeq: Math.max(headSeq, history.at(-1)?.seq ?? 0), history };
}

export async function withLock<Body, Result>(
  client: WriterCalls<Body>,
  conversationId: string,
  job: (lock: HeldLock<Body>) => Result | Promise<Result>,
  { leaseMs = 15_000, deliver, signal }: LockOptions,
): Promise<Result> {
  const path = conversationPath(conversationId, '/lock');
  const { token, headSeq } = await client.request<Lock>('POST', path, { leaseMs }, { signal });
  const renew = (ended: AbortSignal) =>
    client.request('POST', `${path}/heartbeat`, { token, leaseMs }, { signal: ended });
  const append = (bodies: Body[]) =>
    client.appendBatch(
      bodies.map((body) => ({ conversationId, body, deliver, lockToken: token })),
      { signal },
    );
  try {
    return await withHeartbeat(leaseMs, renew, (lost) =>
      job({ headSeq, append, signal: signal ? AbortSignal.any([lost, signal]) : lost }),
    );
  } finally {
    // A lock that cannot be released lapses by itself. The job's outcome is what matters.
    await client.request('POST', `${path}/release`, { token }).catch(() => {});
  }
}
