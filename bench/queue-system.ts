// Runs one consumer of the queue benchmark on workerd, with an empty database.
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Miniflare } from 'miniflare';
import { createRuntime, migrate } from '../scripts/lib/runtime.ts';
import { readBuild } from './harness.ts';
import { buildInProcess } from './in-process.ts';
import type { Command, Meter } from './queue-protocol.ts';
import { emptyStateDir } from './util.ts';

export const QUEUE_SYSTEMS = ['plain', 'object', 'apply', 'handle', 'window-0', 'window-5s'];

const SCHEMA = [
  `CREATE TABLE history (position INTEGER PRIMARY KEY, key TEXT, version INTEGER, sent_at REAL,
    applied_at REAL DEFAULT ((julianday('now') - 2440587.5) * 86400000))`,
  'CREATE TABLE cursors (key TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID',
];
const PATIENCE_MS = 180_000;

export class QueueSystem {
  readonly name: string;
  readonly #runtime: Miniflare;

  private constructor(name: string, runtime: Miniflare) {
    this.name = name;
    this.#runtime = runtime;
  }

  static async start(name: string): Promise<QueueSystem> {
    const kind = name === 'plain' || name === 'object' ? name : 'inorder';
    const classes = {
      plain: {},
      object: { KEYS: 'Key' },
      inorder: { INORDER_DISPATCHER: 'InorderDispatcher', INORDER_RUNNER: 'InorderRunner' },
    }[kind];
    const consumer = { maxBatchSize: 100, maxBatchTimeout: 0, maxRetries: 100 };
    const worker = {
      name: 'shop',
      compatibilityDate: '2026-12-01',
      modulesRoot: path.join(import.meta.dirname, '..'),
      modules: readBuild(await buildInProcess(`queue-${kind}.ts`)),
      bindings: { SYSTEM: name },
      d1Databases: { DB: 'shop' },
      queueProducers: { EVENTS: 'events', INORDER_QUEUE: 'shop-inorder' },
      queueConsumers: { events: consumer, 'shop-inorder': consumer },
      durableObjects: Object.fromEntries(
        Object.entries(classes).map(([binding, className]) => [binding, { className, useSQLite: true }]),
      ),
    };
    const runtime = createRuntime([worker], emptyStateDir('queue'));
    await migrate(runtime, 'shop');
    const system = new QueueSystem(name, runtime);
    for (const sql of SCHEMA) await system.rows(sql);
    return system;
  }

  async tell<Answer = Meter>(command: Command): Promise<Answer> {
    const response = await fetch(await this.#runtime.ready, { method: 'POST', body: JSON.stringify(command) });
    return response.json() as Promise<Answer>;
  }

  async rows(sql: string): Promise<number[]> {
    return (await this.tell<number[][]>({ sql })).flat();
  }

  async number(sql: string): Promise<number> {
    return (await this.rows(sql))[0] ?? 0;
  }

  /** The pause is long enough for the polling not to slow what is being timed. */
  async until(sql: string): Promise<void> {
    for (const end = Date.now() + PATIENCE_MS; !(await this.number(sql)); await sleep(80)) {
      if (Date.now() > end) throw new Error(`${this.name} never came to: ${sql}`);
    }
  }

  stop(): Promise<void> {
    return this.#runtime.dispose();
  }
}
