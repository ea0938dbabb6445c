// Gives events to inorder as a queue would, inside the Workers runtime, and waits for their turns.
import type { Inorder } from '../client.ts';
import type { ConversationState, Reject, TurnRecord } from '../generated/api.ts';
import { sleep } from '../timing.ts';
import { type Disorder, disorder } from './disorder.ts';

/** What `createInorder` gives. */
interface Installation<Env> {
  client(env: Env): Inorder;
  consumes(queue: string): boolean;
  queue(batch: MessageBatch, env: Env): Promise<void>;
}

export interface SettleOptions {
  /** How long to wait before giving up. Default 4,000, which is within Vitest's limit for a test, and more for a reorder window. */
  timeoutMs?: number;
}

export interface Delivered<Event> {
  /** In the order in which they were delivered, with their duplicates. */
  arrivals: Event[];
  dropped: Event[];
  /** What this delivery has added to inorder's rejects, stale events included, and to its failed turns. */
  rejects: Reject[];
  failed: TurnRecord[];
}

export interface DeliverOptions extends Disorder, SettleOptions {
  /** Events in a queue batch. Default 10. */
  batchSize?: number;
  /** Without it, an event that is rejected or that fails makes `deliver` throw. A stale one does not. */
  expectFailures?: boolean;
}

/** The states that end by themselves. The others wait for a missing event or an operator. */
const MOVING: ConversationState[] = ['ready', 'running', 'retrying', 'buffering'];
const POLL_MS = 10;
const TIMEOUT_MS = 4_000;
const DEFAULT_WINDOW_MS = 5_000;

/**
 * Delivers `events` as batches of the queue named `queue`, shuffled, doubled and dropped by a
 * seed, and waits until they have `settled`.
 */
export async function deliver<Env, Event>(
  ordered: Installation<Env>,
  env: NoInfer<Env>,
  queue: string,
  events: readonly Event[],
  { batchSize = 10, timeoutMs, expectFailures = false, ...faults }: DeliverOptions = {},
): Promise<Delivered<Event>> {
  if (!ordered.consumes(queue)) throw new TypeError(`No stream has the queue ${JSON.stringify(queue)}.`);
  if (!(Number.isInteger(batchSize) && batchSize > 0)) throw new RangeError('`batchSize` must be 1 or more.');
  // A queue that delivers a message twice gives it the same id both times.
  const sent = events.map((body) => ({ id: crypto.randomUUID(), body }));
  const { arrivals, dropped } = disorder(sent, faults);
  const before = await troubleIn(ordered.client(env));
  for (let first = 0; first < arrivals.length; first += batchSize) {
    await deliverBatch(ordered, env, queue, arrivals.slice(first, first + batchSize));
  }
  await settled(ordered, env, { timeoutMs });
  const after = await troubleIn(ordered.client(env));
  const [rejects, failed] = [added(before.rejects, after.rejects), added(before.failed, after.failed)];
  const unexpected = [
    ...rejects.filter(({ code }) => code !== 'stale').map((it) => `An event was rejected: ${it.message}`),
    ...failed.map((it) => `${it.conversationId} failed at seq ${it.fromSeq}: ${it.lastError}`),
  ];
  if (unexpected.length > 0 && !expectFailures) {
    throw new Error([...unexpected.slice(0, 5), 'If the test expects that, pass `expectFailures: true`.'].join('\n'));
  }
  return { arrivals: arrivals.map(({ body }) => body), dropped: dropped.map(({ body }) => body), rejects, failed };
}

async function troubleIn(client: Inorder): Promise<Pick<Delivered<never>, 'rejects' | 'failed'>> {
  return { rejects: await client.rejects().toArray(), failed: await client.turnsByStatus('failed').toArray() };
}

function added<Item extends { id: string }>(before: Item[], after: Item[]): Item[] {
  const known = new Set(before.map(({ id }) => id));
  return after.filter(({ id }) => !known.has(id));
}

/**
 * Waits until no event is held or on its way to another stream, and every conversation is idle, or is blocked by
 * a gap, a failed turn or a pause. It does not wait for an event that was emitted with a delay.
 */
export async function settled<Env>(
  ordered: Installation<Env>,
  env: NoInfer<Env>,
  { timeoutMs }: SettleOptions = {},
): Promise<void> {
  const [began, client] = [Date.now(), ordered.client(env)];
  let limitMs = timeoutMs ?? TIMEOUT_MS;
  // An event can move from one of the two lists to the other between their reads, so one calm look is not enough.
  for (let calmLooks = 0; calmLooks < 2; ) {
    const streams = (await client.streams().toArray()).filter(({ state }) => state !== 'paused');
    const moving = [
      ...streams.filter((it) => it.heldEvents > 0).map((it) => `${it.name} holds events for its reorderWindow.`),
      ...streams.filter((it) => it.emittedEvents > 0).map((it) => `${it.name} has emitted events on their way.`),
      ...streams.filter((it) => it.rebuild?.state === 'running').map((it) => `${it.name} is being rebuilt.`),
      ...(await client.conversations({ state: MOVING }).toArray())
        .filter((it) => streams.some(({ name }) => name === it.stream))
        .map((it) => `${it.conversationId} is ${it.state}: ${it.reason} ${it.turn?.lastError ?? ''}`),
    ];
    calmLooks = moving.length === 0 ? calmLooks + 1 : 0;
    if (streams.some((it) => it.heldEvents > 0)) limitMs = timeoutMs ?? TIMEOUT_MS + DEFAULT_WINDOW_MS;
    if (calmLooks === 0 && Date.now() - began >= limitMs) {
      const some = moving.slice(0, 5);
      const advice =
        'To wait less, set INORDER_GAP_TIMEOUT, INORDER_RETRY_DELAYS and INORDER_REORDER_WINDOW in your tests.';
      throw new Error([`Not settled after ${limitMs} ms:`, ...some, advice].join('\n'));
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
