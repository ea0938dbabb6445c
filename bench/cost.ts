// Counts what Cloudflare bills for each message. Counts, unlike local timings, carry over to production.
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../scripts/lib/shell.mjs';
import { table } from './report.ts';
import { BULK, bulks, play } from './scenarios.ts';
import { CONCURRENCY, type Message } from './system.ts';
import { append, envelopeOf } from './systems/inorder.ts';
import { range } from './util.ts';
import { Webhook } from './webhook.ts';

/** Each queue message is written, read and deleted. None here passes 64 KB, beyond which it would count twice. */
const OPERATIONS_PER_QUEUE_MESSAGE = 3;
const LONE_SENDS = 20;
/** Longer than a notice waits for company, so that lone messages share nothing. */
const QUIET_MS = 400;
/** Apart, the producer follows its envelopes with a `headSeq`, at most one and a half default sweeps later. */
const HEAD_NOTICE_MS = 47_000;

type Counts = Record<
  'rowsWritten' | 'rowsRead' | 'd1RoundTrips' | 'queueMessagesReceived' | 'objectRequests' | 'alarms',
  number
>;
type Probe = { counts(): Promise<Counts>; reset(): Promise<unknown> };

/** The part of the end-to-end harness that is used here. Its probe wraps the Worker's bindings and counts. */
interface Harness {
  urlOf(workerName: string): string;
  probe: Probe;
  producer: { probe: Probe };
  queue: { sendAll(bodies: unknown[]): Promise<void> };
  stop(): Promise<void>;
}

interface Case {
  title: string;
  /** By default, messages are appended to the one Worker. */
  via?: 'queue' | 'producer';
  keyed?: boolean;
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
  'queue-lone': { title: 'Own seq from the queue, lone', work: lone, via: 'queue' },
  'queue-bulk': { title: 'Own seq from the queue, bulk', work: 'bulk', via: 'queue' },
  'apart-lone': { title: 'Apart (both Workers), lone', work: lone, via: 'producer' },
  'apart-bulk': { title: 'Apart (both Workers), bulk', work: 'bulk', via: 'producer' },
} satisfies Record<string, Case>;

export async function countCosts(names: (keyof typeof cases)[]): Promise<void> {
  const rows = [
    ['Per message', 'D1 rows written', 'D1 rows read', 'D1 round trips', 'Queue operations', 'Object requests'],
  ];
  for (const name of names) {
    const { messages, total } = await count(cases[name]);
    const figures = [
      total('rowsWritten'),
      total('rowsRead'),
      total('d1RoundTrips'),
      total('queueMessagesReceived') * OPERATIONS_PER_QUEUE_MESSAGE,
      total('objectRequests') + total('alarms'),
    ];
    rows.push([cases[name].title, ...figures.map((figure) => (figure / messages).toFixed(figure < messages ? 3 : 2))]);
    console.error(`${name}: counted over ${messages} messages`);
  }
  console.log(`\n${table(rows)}`);
}

async function count({ title, via, keyed, work }: Case) {
  // By a computed path, since test code carries no types.
  const { startInorder, TOKENS } = await import(import.meta.resolve('../tests/e2e/support/index.mjs'));
  const hook = await Webhook.start();
  const bulkSettings = work === 'bulk' ? { TURN_MAX_MESSAGES: '1', CONCURRENCY: String(CONCURRENCY) } : {};
  const inorder: Harness = await startInorder({
    probe: true,
    apart: via === 'producer',
    // The canary's cost is by the hour, not by the message.
    settings: { HANDLER_URL: hook.url, CANARY_INTERVAL: '0', ...bulkSettings },
    producerSettings: { CANARY_INTERVAL: '0' },
  });
  const probes = via === 'producer' ? [inorder.probe, inorder.producer.probe] : [inorder.probe];

  function send(messages: Message[]): Promise<void> {
    if (via === 'queue') return inorder.queue.sendAll(messages.map((m) => ({ ...envelopeOf(m), seq: m.n })));
    const envelopes = messages.map((m) => ({ ...envelopeOf(m), idempotencyKey: keyed ? `key-${m.n}` : undefined }));
    return append(inorder.urlOf(via === 'producer' ? 'inorder-producer' : 'inorder'), TOKENS.admin, envelopes);
  }

  async function finish(): Promise<void> {
    if (via === 'producer') await sleep(HEAD_NOTICE_MS);
    await untilQuiet(probes);
  }

  try {
    // Makes the conversations, so that only `first` pays for that.
    await play({ send }, hook, bulks(1));
    await finish();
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
    const counts = await Promise.all(probes.map((probe) => probe.counts()));
    return {
      messages: plans.flat(3).length,
      total: (name: keyof Counts) => counts.reduce((sum, counted) => sum + counted[name], 0),
    };
  } finally {
    await inorder.stop();
  }
}

/** Waits for the work that follows a delivery: the cursor's move, and the notice's trip through the queue. */
async function untilQuiet(probes: Probe[]): Promise<void> {
  const snapshot = async () => JSON.stringify(await Promise.all(probes.map((probe) => probe.counts())));
  for (const _ of range(100)) {
    const before = await snapshot();
    await sleep(QUIET_MS);
    if ((await snapshot()) === before) return;
  }
  throw new Failure('The Worker kept on working with nothing to do.');
}
