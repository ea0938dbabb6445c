// The README's set-up: events on a queue, shuffled and doubled, into a table in D1.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Sent } from './queue-protocol.ts';
import { QueueSystem } from './queue-system.ts';
import { table } from './report.ts';
import { percentile, range } from './util.ts';

const COLUMNS = ['figure', 'written', 'read', 'trips', 'objectCalls'] as const;
type Result = Record<(typeof COLUMNS)[number], number>;
type Unsent = Omit<Sent, 'sentAt'>;

const KEYS = range(400).map((n) => `k${n}`);
const LONE_EVENTS = 30;
const ROWS = 'SELECT coalesce(max(position), 0) FROM history';
/** With a window of 0, what comes late is stale, and is kept as a reject. */
const ENDED = `(${ROWS}) + (SELECT coalesce(max(id), 0) FROM inorder_rejects)`;

/** One run of one system. */
class Trial {
  readonly #system: QueueSystem;
  readonly #heads = new Map<string, number>();
  readonly #windowMs: number;
  #seed = 1;

  constructor(system: QueueSystem) {
    this.#system = system;
    this.#windowMs = system.name === 'window-5s' ? 5_000 : 0;
  }

  /** Events a second. One in ten comes up to 1,000 places late, and one in twenty comes twice. */
  bulk(keys: string[], rounds: number, tripMs = 0): Promise<Result> {
    const events = range(rounds).flatMap(() => keys.map((key) => this.#next(key)));
    const late = (place: number): number => place + this.#random() * 1000;
    const arrivals = events.flatMap((event, place) => [
      { event, at: this.#random() < 0.1 ? late(place) : place },
      ...(this.#random() < 0.05 ? [{ event, at: late(place) }] : []),
    ]);
    const shuffled = arrivals.sort((a, b) => a.at - b.at).map(({ event }) => event);
    return this.#costed(events.length, tripMs, async () => {
      const began = Date.now();
      await this.#send(shuffled, events.length);
      const ended = await this.#system.number('SELECT applied_at FROM history ORDER BY position DESC LIMIT 1');
      return events.length / ((ended - began - this.#windowMs) / 1000);
    });
  }

  /** Milliseconds from the send to the row, less the window. */
  lone(tripMs: number): Promise<Result> {
    const count = this.#windowMs > 0 ? 2 : LONE_EVENTS;
    return this.#costed(count, tripMs, async () => {
      for (const n of range(count)) await this.#send([this.#next(`k${n % 10}`)], 1);
      const delays = `SELECT applied_at - sent_at FROM history ORDER BY position DESC LIMIT ${count}`;
      return percentile(await this.#system.rows(delays), 50) - this.#windowMs;
    });
  }

  /** Events a second. The index is what any table needs for its `reset`. */
  async rebuild(): Promise<Result> {
    await this.#system.rows('CREATE INDEX history_by_key ON history (key)');
    const count = await this.#system.number('SELECT count(*) FROM history');
    return this.#costed(count, 0, async () => {
      await this.#system.tell({ rebuild: true });
      await this.#system.until('SELECT finished_at IS NOT NULL FROM inorder_rebuilds');
      return count / ((await this.#system.number('SELECT finished_at - started_at FROM inorder_rebuilds')) / 1000);
    });
  }

  async checkOrder(): Promise<void> {
    const steps = 'SELECT version - lag(version, 1, 0) OVER (PARTITION BY key ORDER BY position) AS step FROM history';
    const isWrong = this.#system.name === 'window-0' ? 'step < 1' : 'step <> 1';
    const faults = await this.#system.number(`SELECT count(*) FROM (${steps}) WHERE ${isWrong}`);
    if (faults > 0) throw new Error(`${this.#system.name} left ${faults} rows out of order or doubled.`);
  }

  /** What each event cost, without the user's own row. */
  async #costed(events: number, tripMs: number, work: () => Promise<number>): Promise<Result> {
    const [before, rowsBefore] = [await this.#system.tell({ tripMs }), await this.#system.number(ROWS)];
    const figure = await work();
    // For what the dispatcher does afterwards.
    await sleep(200);
    const [after, ownRows] = [await this.#system.tell({ tripMs }), (await this.#system.number(ROWS)) - rowsBefore];
    const each = (name: keyof typeof after): number => (after[name] - before[name]) / events;
    const written = each('written') - ownRows / events;
    return { figure, written, read: each('read'), trips: each('trips'), objectCalls: each('objectCalls') };
  }

  async #send(arrivals: Unsent[], distinct: number): Promise<void> {
    const expected = this.#system.name === 'plain' ? arrivals.length : distinct;
    const goal = (await this.#system.number(`SELECT ${ENDED}`)) + expected;
    // One time for all, since a duplicate has the same body.
    const sentAt = Date.now();
    for (let first = 0; first < arrivals.length; first += 100) {
      const send = arrivals.slice(first, first + 100).map((event) => ({ ...event, sentAt }));
      await this.#system.tell({ send });
    }
    // A look so soon would queue with the event itself.
    await sleep(70);
    await this.#system.until(`SELECT ${ENDED} >= ${goal}`);
  }

  #next(key: string): Unsent {
    const version = (this.#heads.get(key) ?? 0) + 1;
    this.#heads.set(key, version);
    return { key, version, padding: 'x'.repeat(160) };
  }

  #random(): number {
    this.#seed = (Math.imul(this.#seed, 1_664_525) + 1_013_904_223) >>> 0;
    return this.#seed / 2 ** 32;
  }
}

async function measure(name: string, rebuilds: boolean): Promise<Record<string, Result>> {
  const system = await QueueSystem.start(name);
  try {
    const trial = new Trial(system);
    await trial.bulk(KEYS, 3);
    const results: Record<string, Result> = {
      'Shuffled bulk, events/s': await trial.bulk(KEYS, 10),
      'The same, D1 10 ms away': await trial.bulk(KEYS, 10, 10),
      'A lone event, ms': await trial.lone(0),
      'A lone event, D1 10 ms away': await trial.lone(10),
      '1,000 new keys, events/s': await trial.bulk(
        range(1000).map((n) => `new${n}`),
        1,
      ),
    };
    if (rebuilds && name === 'apply') {
      results['Bulk of 90,000, events/s'] = await trial.bulk(
        range(9000).map((n) => `many${n}`),
        10,
      );
      results['A rebuild of all, events/s'] = await trial.rebuild();
    }
    if (name !== 'plain') await trial.checkOrder();
    return results;
  } finally {
    await system.stop();
  }
}

export async function compareConsumers(systems: string[], runs: number, rebuilds: boolean): Promise<void> {
  const results = new Map(systems.map((name): [string, Record<string, Result>[]] => [name, []]));
  // Interleaved, so that drift in the machine's speed is spread over all systems.
  for (const round of range(runs)) {
    for (const [name, done] of results) {
      done.push(await measure(name, rebuilds));
      console.error(`run ${round + 1} of ${runs}, ${name}: done`);
    }
  }
  for (const scenario of new Set([...results.values()].flatMap(([first = {}]) => Object.keys(first)))) {
    const rows = [...results]
      .filter(([, [first]]) => first?.[scenario])
      .map(([name, all]) => {
        const median = (column: keyof Result): number =>
          percentile(
            all.map((run) => run[scenario]?.[column] ?? 0),
            50,
          );
        return [name, ...COLUMNS.map(median).map((value) => value.toFixed(value < 100 ? 2 : 0))];
      });
    console.log(`\n${table([[scenario, '', 'Rows written', 'Rows read', 'D1 trips', 'Object calls'], ...rows])}`);
  }
  console.log(`\nMedians of ${runs}. Counts are for each event, and leave out the user's own row.`);
}
