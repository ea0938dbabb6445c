// Gives events to inorder as a queue would, inside the Workers runtime, and waits for their turns.
import type { Inorder } from '../client.ts';
import type { ConversationState } from '../generated/api.ts';
import { sleep } from '../timing.ts';
import { type Disorder, disorder } from './disorder.ts';

/** What `createInorder` gives. */
interface Installation<Env> {
  client(env: Env): Inorder;
  consumes(queue: string): boolean;
  queue(batch: MessageBatch, env: Env): Promise<void>;
}

export interface SettleOptions {
  /** How long to wait before giving up. Default 4,000, which is within Vitest's limit for a test. */
  timeoutMs?: number;
}

export interface Delivered<Event> {
  /** In the order in which they were delivered, with their duplicates. */
  arrivals: Event[];
  dropped: Event[];
}

/** The states that end by themselves. The others wait for a missing event or an operator. */
const MOVING: ConversationState[] = ['ready', 'running', 'retrying', 'buffering'];
const POLL_MS = 10;

/**
 * Delivers `events` as batches of the queue named `queue`, shuffled, doubled and dropped by a
 * seed, and waits until they have `settled`.
 */
export async function deliver<Env, Event>(
  ordered: Installation<Env>,
  env: NoInfer<Env>,
  queue: string,
  events: readonly Event[],
  { batchSize = 10, timeoutMs, ...faults }: Disorder & SettleOptions & { batchSize?: number } = {},
): Promise<Delivered<Event>> {
  if (!ordered.consumes(queue)) throw new TypeError(`No stream has the queue ${JSON.stringify(queue)}.`);
  if (!(Number.isInteger(batchSize) && batchSize > 0)) throw new RangeError('`batchSize` must be 1 or more.');
  // A queue that delivers a message twice gives it the same id both times.
  const sent = events.map((body) => ({ id: crypto.randomUUID(), body }));
  const { arrivals, dropped } = disorder(sent, faults);
  for (let first = 0; first < arrivals.length; first += batchSize) {
    await deliverBatch(ordered, env, queue, arrivals.slice(first, first + batchSize));
  }
  await settled(ordered, env, { timeoutMs });
  return { arrivals: arrivals.map(({ body }) => body), dropped: dropped.map(({ body }) => body) };
}

/** Waits until every conversation is idle, or is blocked by a gap, a failed turn or a pause. */
export async function settled<Env>(
  ordered: Installation<Env>,
  env: NoInfer<Env>,
  { timeoutMs = 4_000 }: SettleOptions = {},
): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const moving = await ordered.client(env).conversations({ state: MOVING }).toArray();
    if (moving.length === 0) return;
    if (Date.now() >= deadline) {
      const some = moving.slice(0, 5).map((it) => `${it.conversationId} is ${it.state}: ${it.reason}`);
      const advice =
        'To wait less for gaps and retries, set INORDER_GAP_TIMEOUT and INORDER_RETRY_DELAYS in your tests.';
      throw new Error([`Not settled after ${timeoutMs} ms:`, ...some, advice].join('\n'));
    }
    await sleep(POLL_MS);
  }
}

async function deliverBatch<Env>(
  ordered: Installation<Env>,
  env: Env,
  queue: string,
  sent: { id: string; body: unknown }[],
): Promise<void> {
  let putOff = false;
  const ack = (): void => {};
  const retry = (): void => {
    putOff = true;
  };
  const messages = sent.map((message) => ({ ...message, timestamp: new Date(), attempts: 1, ack, retry }));
  const metadata = { metrics: { backlogCount: 0, backlogBytes: 0 } };
  await ordered.queue({ queue, messages, metadata, ackAll: ack, retryAll: retry }, env);
  if (!putOff) return;
  // If the database is the cause, as when it has not been migrated, this throws an error that says so.
  await ordered.client(env).stats();
  throw new Error('inorder could not store a batch. Its log says why.');
}
