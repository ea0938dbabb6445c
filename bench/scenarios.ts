import { setTimeout as sleep } from 'node:timers/promises';
import { DATABASE_DELAY_MS, type StartOptions, type System } from './system.ts';
import { percentile, range } from './util.ts';
import type { Webhook } from './webhook.ts';

export type Figures = Record<string, number>;
type Sender = Pick<System, 'send'>;
type Scenario = (system: Sender, hook: Webhook) => Promise<Figures>;

/**
 * A plan is a list of senders; a sender is a list of calls; a call is a list of conversations.
 * Each conversation belongs to one sender, and a sender awaits each call before the next.
 */
type Plan = string[][][];

const names = (prefix: string, count: number) => range(count).map((i) => `${prefix}${i}`);
const deal = <T>(items: T[], hands: number) => range(hands).map((hand) => items.filter((_, i) => i % hands === hand));
const repeat = <T>(times: number, items: T[]) => range(times).flatMap(() => items);

const CONVERSATIONS = names('c', 200);
// Four senders with 100 conversations in flight each need 400 to keep every conversation serial.
const BULK_CONVERSATIONS = names('c', 400);

const alone = (key: string) => [key];
const singles = (keys: string[], senders: number, rounds: number): Plan =>
  deal(keys, senders).map((own) => repeat(rounds, own.map(alone)));
export const bulks = (rounds: number): Plan => deal(BULK_CONVERSATIONS, 4).map((own) => repeat(rounds, [own]));
export const BULK = bulks(25);
/** One message for each of `count` conversations, from four senders, 100 to a call. */
export const oneEach = (prefix: string, count: number): Plan => deal(deal(names(prefix, count), count / 100), 4);

export async function play(system: Sender, hook: Webhook, plan: Plan, delayMs = 0): Promise<Figures> {
  const started = performance.now();
  await Promise.all(
    plan.map(async (calls) => {
      for (const call of calls) await system.send(call.map((key) => hook.next(key, delayMs)));
    }),
  );
  const seconds = ((await hook.drained()) - started) / 1000;
  return { 'msg/s': plan.flat(2).length / seconds };
}

async function timeOne(system: Sender, hook: Webhook, key: string): Promise<number> {
  const message = hook.next(key);
  const started = performance.now();
  await system.send([message]);
  await hook.drained();
  return hook.arrivedAt(message) - started;
}

/** Touches every conversation first, so that none has been evicted since an earlier scenario. */
function warm(scenario: Scenario): Scenario {
  return async (system, hook) => {
    await play(system, hook, bulks(1));
    await sleep(1000);
    return scenario(system, hook);
  };
}

export async function warmUp(system: Sender, hook: Webhook): Promise<void> {
  await play(system, hook, bulks(3));
  await play(system, hook, singles(CONVERSATIONS, 16, 3));
  const { lost } = await hook.takeFaults();
  if (lost) throw new Error(`${lost} messages lost while warming up`);
}

const single = warm((system, hook) => play(system, hook, singles(CONVERSATIONS, 16, 10)));
const bulk = warm((system, hook) => play(system, hook, BULK));

export const scenarios = {
  single,
  bulk,

  latency: warm(async (system, hook) => {
    const samples = [];
    for (const i of range(100)) {
      samples.push(await timeOne(system, hook, `c${i % 10}`));
      await sleep(50);
    }
    return { 'p50 ms': percentile(samples, 50), 'p99 ms': percentile(samples, 99) };
  }),

  slow: warm(async (system, hook) => {
    await system.send([hook.next('c0', 5000)]);
    const released = sleep(5200);
    await sleep(300);
    const ms = await timeOne(system, hook, 'c1');
    await released;
    return { ms };
  }),

  // Not timed. A webhook that answers at once cannot see overlap, so this one holds each call.
  order: warm(async (system, hook) => {
    await play(system, hook, singles(CONVERSATIONS.slice(0, 8), 8, 25), 20);
    return {};
  }),

  // After the others, because it leaves 2,000 idle conversations behind.
  fresh: warm((system, hook) => play(system, hook, oneEach('c-fresh', 2000))),

  turns: warm(async (system, hook) => {
    const callsBefore = hook.calls;
    const figures = await play(system, hook, BULK);
    return { ...figures, 'msg/call': BULK.flat(2).length / (hook.calls - callsBefore) };
  }),

  'distant-single': single,
  'distant-bulk': bulk,
} satisfies Record<string, Scenario>;

export type ScenarioName = keyof typeof scenarios;

/** Scenarios with the same options share a process. */
export function startOptionsOf(name: ScenarioName): StartOptions {
  if (name === 'turns') return { defaultTurns: true };
  return name.startsWith('distant') ? { databaseDelayMs: DATABASE_DELAY_MS } : {};
}
