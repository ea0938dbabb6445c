// Counts what Cloudflare bills for each message. Counts, unlike local timings, carry over to production.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Turn } from '../package/src/generated/api.ts';
import { Failure } from '../scripts/lib/shell.mjs';
import { ADMIN_TOKEN, type Counts, type Harness, type Probe, withInorder } from './harness.ts';
import { buildInProcess } from './in-process.ts';
import { table } from './report.ts';
import { BULK, bulks, play } from './scenarios.ts';
import { CONCURRENCY, DATABASE_DELAY_MS, type Message } from './system.ts';
import { append, envelopeOf } from './systems/inorder.ts';
import { post, range, startReports } from './util.ts';
import { Webhook } from './webhook.ts';

/** Each queue message is written, read and deleted. None here passes 64 KB, beyond which it would count twice. */
const OPERATIONS_PER_QUEUE_MESSAGE = 3;
/** Dollars for a million of each, on the Paid plan in December 2026, before its allowances. */
const PRICES = { written: 1, read: 0.001, queued: 0.4, requests: 0.15 };
const LONE_SENDS = 20;
const PULL_WAIT_MS = 10_000;
/** Longer than any write waits for others to join it, so that lone messages share nothing. */
const QUIET_MS = 400;
/** Apart, the producer follows its envelopes with a `headSeq`, at most one and a half default sweeps later. */
const HEAD_NOTICE_MS = 47_000;

interface Case {
  title: string;
  /** By default, messages are appended to the one Worker. */
  via?: 'queue' | 'producer';
  keyed?: boolean;
  /** By default, turns are pushed to the webhook. `statements` is a handler in process that returns one. */
  handler?: 'pull' | 'statements';
  /** Adds DATABASE_DELAY_MS to each trip to D1. */
  distant?: boolean;
  /** How many other conversations are waiting for TURN_QUIET. */
  waiting?: number;
  /** `bulk` is the timed scenario of that name. Otherwise, what send number `i` holds; each is left to finish alone. */
  work: 'bulk' | ((i: number) => string[]);
}

const lone = (i: number) => [`c${i}`];

export const cases = {
  lone: { title: 'A lone message', work: lone },
  keyed: { title: 'A lone message with an idempotency key', work: lone, keyed: true },
  first: { title: 'A lone message that starts a conversation', work: (i) => [`new${i}`] },
  ten: { title: 'Ten messages in one turn', work: (i) => range(10).map(() => `c${i}`) },
  bulk: { title: 'Bulk, one message a turn', work: 'bulk' },
  'distant-bulk': { title: 'Bulk, 20 ms from D1, pushed', work: 'bulk', distant: true },
  'distant-pull': { title: 'Bulk, 20 ms from D1, 64 pull workers', work: 'bulk', distant: true, handler: 'pull' },
  'distant-statements': {
    title: "Bulk, 20 ms from D1, with a handler's statement",
    work: 'bulk',
    distant: true,
    handler: 'statements',
  },
  quiet: { title: 'An append beside 50,000 conversations that wait for quiet', work: lone, waiting: 50_000 },
  'queue-lone': { title: 'Own seq from the queue, lone', work: lone, via: 'queue' },
  'queue-bulk': { title: 'Own seq from the queue, bulk', work: 'bulk', via: 'queue' },
  'apart-lone': { title: 'Apart (both Workers), lone', work: lone, via: 'producer' },
  'apart-bulk': { title: 'Apart (both Workers), bulk', work: 'bulk', via: 'producer' },
} satisfies Record<string, Case>;

export async function countCosts(names: (keyof typeof cases)[]): Promise<void> {
  const rows = [
    [
      'Per message',
      'D1 rows written',
      'D1 rows read',
      'D1 round trips',
      'Queue operations',
      'Object requests',
      'A million cost',
    ],
  ];
  for (const name of names) {
    const { messages, total } = await count(cases[name]);
    const [written, read, trips] = [total('rowsWritten'), total('rowsRead'), total('d1RoundTrips')];
    const queued = total('queueMessagesReceived') * OPERATIONS_PER_QUEUE_MESSAGE;
    const requests = total('objectRequests') + total('alarms');
    const dollars = written * PRICES.written + read * PRICES.read + queued * PRICES.queued + requests * PRICES.requests;
    const figures = [written, read, trips, queued, requests].map((figure) =>
      (figure / messages).toFixed(figure < messages ? 3 : 2),
    );
    rows.push([cases[name].title, ...figures, `$${(dollars / messages).toFixed(2)}`]);
    console.error(`${name}: counted over ${messages} messages`);
  }
  console.log(`\n${table(rows)}`);
}

async function count(chosen: Case) {
  const { via, handler, work, waiting } = chosen;
  const hook = await Webhook.start();
  const settings = {
    HANDLER_URL: handler ? undefined : hook.url,
    ...(work === 'bulk' && { TURN_MAX_MESSAGES: '1', CONCURRENCY: String(CONCURRENCY) }),
    ...(handler === 'statements' && { WEBHOOK_URL: hook.url, TURN_STATEMENT: 'SELECT 1' }),
    ...(waiting && { TURN_QUIET: '1h', TURN_WINDOW: '2h' }),
  };
  const build = handler === 'statements' && { buildDir: await buildInProcess() };
  return withInorder({ apart: via === 'producer', settings, ...build }, async (inorder) => {
    if (waiting) return countAppendsBeside(inorder, waiting);
    if (handler === 'statements') startReports(inorder.urlOf('inorder'));
    const stopPulling = handler === 'pull' ? startPulling(inorder, hook) : undefined;
    return countDeliveries(inorder, hook, chosen).finally(stopPulling);
  });
}

async function countDeliveries(inorder: Harness, hook: Webhook, { title, via, keyed, distant, work }: Case) {
  const probes = via === 'producer' ? [inorder.probe, inorder.producer.probe] : [inorder.probe];

  function send(messages: Message[]): Promise<void> {
    if (via === 'queue') return inorder.queue.sendAll(messages.map((m) => ({ ...envelopeOf(m), seq: m.n })));
    const envelopes = messages.map((m) => ({ ...envelopeOf(m), idempotencyKey: keyed ? `key-${m.n}` : undefined }));
    return append(inorder.urlOf(via === 'producer' ? 'inorder-producer' : 'inorder'), ADMIN_TOKEN, envelopes);
  }

  async function finish(): Promise<void> {
    if (via === 'producer') await sleep(HEAD_NOTICE_MS);
    await untilQuiet(probes);
  }

  // Makes the conversations, so that only `first` pays for that.
  await play({ send }, hook, bulks(1));
  await finish();
  if (distant) await inorder.probe.delayDatabase(DATABASE_DELAY_MS);
  await Promise.all(probes.map((probe) => probe.reset()));

  const plans = work === 'bulk' ? [BULK] : range(LONE_SENDS).map((i) => [[work(i)]]);
  const callsBefore = hook.calls;
  for (const plan of plans) {
    await play({ send }, hook, plan);
    await untilQuiet(probes);
  }
  await finish();

  const faults = await hook.takeFaults();
  if (Object.values(faults).some(Boolean)) throw new Failure(`${title}: faults ${JSON.stringify(faults)}`);
  if (work !== 'bulk' && hook.calls - callsBefore !== LONE_SENDS) throw new Failure(`${title}: not one turn a send`);
  return counted(probes, plans.flat(3).length);
}

/** Counts appends alone: their turns wait for quiet, as the others' do. */
async function countAppendsBeside({ api, probe }: Harness, waiting: number) {
  await api.appendAll(range(waiting).map((i) => ({ conversationId: `waiting${i}` })));
  await untilQuiet([probe]);
  await probe.reset();
  for (const i of range(LONE_SENDS)) {
    await api.appendAll([{ conversationId: `c${i}` }]);
    await untilQuiet([probe]);
  }
  return counted([probe], LONE_SENDS);
}

async function counted(probes: Probe[], messages: number) {
  const counts = await Promise.all(probes.map((probe) => probe.counts()));
  return { messages, total: (name: keyof Counts) => counts.reduce((sum, each) => sum + each[name], 0) };
}

/** Starts workers that each claim one turn at a time and hand it to the webhook. Gives a function that stops them. */
function startPulling({ api }: Harness, hook: Webhook): () => Promise<unknown> {
  let stopped = false;
  const workers = range(CONCURRENCY).map(async () => {
    while (!stopped) {
      const { turns } = await api.act<{ turns: Turn[] }>('/v1/turns/claim', { waitMs: PULL_WAIT_MS });
      for (const turn of turns) {
        await post(hook.url, { data: turn });
        await api.act(`/v1/turns/${turn.id}/complete`, { token: turn.token });
      }
    }
  });
  return () => {
    stopped = true;
    return Promise.all(workers);
  };
}

/** Waits for the work that follows a delivery: the cursor's move, and any notice's trip through the queue. */
async function untilQuiet(probes: Probe[]): Promise<void> {
  const snapshot = async () => JSON.stringify(await Promise.all(probes.map((probe) => probe.counts())));
  for (const _ of range(100)) {
    const before = await snapshot();
    await sleep(QUIET_MS);
    if ((await snapshot()) === before) return;
  }
  throw new Failure('The Worker kept on working with nothing to do.');
}
