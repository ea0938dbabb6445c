import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { Api } from './api.mjs';
import { heapBytes } from './heap.mjs';
import { Probe } from './probe.mjs';
import { ROOT, readBindings, readBuild, readMigrations, readProbe, readTestWorker } from './project.mjs';
import { QueueProducer } from './queue.mjs';
import { Recorder } from './recorder.mjs';
import { startRuntime } from './runtime.mjs';
import { UnrulyQueue } from './unruly-queue.mjs';
import { range, until } from './util.mjs';

export const TOKENS = { admin: 'admin-7f3a', producer: 'producer-91c4', read: 'read-5be2' };
export const SIGNING_SECRET = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;

/** The first `count` D1 bindings, as INORDER_DATABASES lists them. */
export const databaseBindings = (count) => range(0, count - 1).map((i) => (i === 0 ? 'DB' : `DB_${i}`));

const DEFAULTS = {
  /** Worker variables, over the tokens and the secret above. `undefined` unsets one. */
  settings: {},
  /** `webhook` and `binding` lead to `handler`. `pull` sets neither. */
  delivery: 'webhook',
  /** Posts alerts to `alerts`. */
  alerts: false,
  /** Adds `producer`, the producer Worker with its own database. */
  apart: false,
  producerSettings: {},
  /** Who is asked for missing seqs: `webhook` leads to `source`, and `producer` to the producer Worker. */
  source: undefined,
  /** How many databases are bound and migrated. Only those in the setting INORDER_DATABASES are used. */
  databases: 1,
  /** More queues for the Worker to consume. `queueNamed(name)` sends to one. */
  queues: [],
  /** More service bindings that lead to `handler`, which sees their calls at the path /NAME. */
  handlerBindings: [],
  /** Wraps the Workers so that `probe` works. */
  probe: false,
  /** Opens the inspector, so that `memoryBytes()` works. It needs the probe too. */
  inspect: false,
  /** More Workers, as Miniflare options with a `name`. `apiOf(name)` reaches one. */
  workers: [],
  /** Miniflare options laid over those of the inorder Worker, such as `serviceBindings`. */
  overrides: {},
  config: path.join(ROOT, 'wrangler.toml'),
  buildDir: path.join(ROOT, 'build'),
  migrationDirs: [path.join(ROOT, 'migrations')],
};

/** Starts the built Worker on workerd with an empty, migrated database. Call `stop()` after. */
export async function startInorder(options) {
  const inorder = new Inorder({ ...DEFAULTS, ...options });
  try {
    await inorder.start();
  } catch (error) {
    await inorder.stop();
    throw error;
  }
  return inorder;
}

/** A runtime that lasts for the test `t`, for a test that changes or counts the whole installation. */
export async function startInorderFor(t, options) {
  const inorder = await startInorder(options);
  t.after(() => inorder.stop());
  return inorder;
}

class Inorder {
  /** Every line that the Workers logged, and those that are JSON, parsed. */
  logLines = [];
  logs = [];
  handler;
  alerts;
  source;

  #options;
  #build;
  #runtime;
  #origins;
  #stateDir;
  #unrulyQueue;
  #tools = this.apiOf('tools');

  api = this.apiOf('inorder').as(TOKENS.admin);
  probe = new Probe(this.apiOf('inorder'));
  queue = new QueueProducer(this.#tools);
  producer = {
    api: this.apiOf('inorder-producer').as(TOKENS.admin),
    probe: new Probe(this.apiOf('inorder-producer')),
    sql: (sql, ...params) => this.#query('PRODUCER_DB', sql, params),
  };

  constructor(options) {
    this.#options = options;
    this.#build = readBuild(options.buildDir);
    this.#stateDir = fs.mkdtempSync(path.join(os.tmpdir(), 'inorder-e2e-'));
  }

  /** The origin, without a trailing slash. It changes with a restart. */
  get url() {
    return this.#origins.inorder;
  }

  get miniflare() {
    return this.#runtime.miniflare;
  }

  urlOf(workerName) {
    return this.#origins[workerName];
  }

  apiOf(workerName) {
    return new Api(() => this.urlOf(workerName));
  }

  /** Runs one statement on the database, unseen by the probe, and returns its rows. */
  sql(sql, ...params) {
    return this.#query('DB', sql, params);
  }

  sqlOn(binding, sql, ...params) {
    return this.#query(binding, sql, params);
  }

  queueNamed(name) {
    return new QueueProducer(this.#tools, name);
  }

  /** A second way into the consumer, through a queue that misbehaves. It lasts until the next restart. */
  get unrulyQueue() {
    this.#unrulyQueue ??= new UnrulyQueue(this.#tools, this.probe);
    return this.#unrulyQueue;
  }

  /** Makes SQLite itself refuse every change to this conversation's row, until `allowWrites`. */
  refuseWritesTo(conversationId) {
    const when = `WHEN NEW.id = '${conversationId.replaceAll("'", "''")}'`;
    return this.#refuse('row', `BEFORE UPDATE ON inorder_conversations ${when}`, 'this row cannot be written');
  }

  /** Makes every insert and upsert fail in the words of a full D1 database, until `allowWrites`. Updates and deletes work. */
  async fillDatabase() {
    const tables = (await this.#tables()).filter((name) => name !== 'inorder_guard');
    for (const name of tables) await this.#refuse(name, `BEFORE INSERT ON ${name}`, 'Exceeded maximum DB size');
  }

  async allowWrites() {
    const triggers = await this.sql("SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'refuse_*'");
    for (const { name } of triggers) await this.sql(`DROP TRIGGER ${name}`);
  }

  /** The names of inorder's tables in which this text occurs. */
  async tablesHolding(text) {
    const holding = [];
    for (const name of await this.#tables()) {
      if (JSON.stringify(await this.sql(`SELECT * FROM ${name}`)).includes(text)) holding.push(name);
    }
    return holding;
  }

  /** The size of the database, without its free pages. */
  async databaseBytes() {
    const [{ meta }] = await this.#tools.act('/sql', { database: 'DB', statements: [{ sql: 'SELECT 1' }] });
    return meta.size_after;
  }

  /** What counts against the isolate's 128 MB: the most that Wasm has held, and what JavaScript holds now. */
  async memoryBytes() {
    await this.probe.collectGarbage();
    const javaScript = await heapBytes(this.miniflare, 'inorder');
    const { memoryBytes: wasm } = await this.probe.counts();
    return { wasm, javaScript, total: wasm + javaScript };
  }

  /** Waits until a conversation's summary has these fields, and returns it. */
  async reaches(conversationId, fields, options) {
    let summary;
    const matches = async () => {
      summary = await this.api.conversation(conversationId);
      return Object.entries(fields).every(([name, value]) => summary?.[name] === value);
    };
    const what = {
      toString: () => `${JSON.stringify(fields)} in ${conversationId}: ${JSON.stringify(summary)}`,
    };
    await until(matches, { what, ...options });
    return summary;
  }

  /**
   * Sends a marker through the queue to the handler. What was due before it has then had
   * its chance, so a test can assert that something did not happen.
   */
  async flush() {
    const conversationId = `flush-${randomUUID()}`;
    await this.queue.send({ conversationId, seq: 1 });
    await this.reaches(conversationId, { appliedSeq: 1 });
  }

  /** Waits until no conversation has a message waiting. */
  drained(options) {
    let stats;
    const isDrained = async () => {
      stats = await this.api.read('/v1/stats');
      return stats.backlog === 0;
    };
    return until(isDrained, { what: { toString: () => `no backlog in ${JSON.stringify(stats)}` }, ...options });
  }

  /** The kinds of all alerts, oldest first. */
  async alertKinds(query) {
    return (await this.api.list('/v1/alerts', { order: 'oldest', ...query })).map(({ kind }) => kind);
  }

  /** Waits until a list is not empty, and returns its items. `where` narrows them. */
  listed(path, query, where = () => true) {
    const items = async () => {
      const found = (await this.api.list(path, query)).filter(where);
      return found.length > 0 && found;
    };
    return until(items, { what: `an item in ${path} ${JSON.stringify(query)} ${where}` });
  }

  async start() {
    const { settings, migrationDirs, apart, databases } = this.#options;
    const { SIGNING_SECRET: secret } = { SIGNING_SECRET, ...settings };
    const startRecorder = () => Recorder.start(secret, () => this.probe.now());
    this.handler = await startRecorder();
    this.alerts = await startRecorder();
    this.source = await startRecorder();
    await this.restart();

    const statements = migrationDirs.flatMap(readMigrations).map((sql) => ({ sql }));
    if (statements.length === 0) return;
    for (const database of [...databaseBindings(databases), ...(apart ? ['PRODUCER_DB'] : [])]) {
      await this.#tools.act('/sql', { database, statements });
    }
  }

  /** Sends SIGKILL to the runtime. What was on the local queue is lost. */
  async kill() {
    const [runtime, unrulyQueue] = [this.#runtime, this.#unrulyQueue];
    this.#runtime = undefined;
    this.#unrulyQueue = undefined;
    try {
      await unrulyQueue?.stop();
    } finally {
      await runtime?.kill();
    }
  }

  /** Deletes what the Durable Objects have stored, alarms included. The runtime must be down. */
  wipeObjects() {
    fs.rmSync(path.join(this.#stateDir, 'do'), { recursive: true });
  }

  /** Kills the runtime if it is up, and starts it on the same state with these settings changed. */
  async restart(settings) {
    await this.kill();
    this.#options.settings = { ...this.#options.settings, ...settings };
    this.probe.forgetClock();
    this.producer.probe.forgetClock();
    this.#runtime = await startRuntime({
      inspect: this.#options.inspect,
      workers: this.#workers(),
      stateDir: this.#stateDir,
      onLog: ({ message }) => this.#log(message),
    });
    this.#origins = this.#runtime.origins;
  }

  /** Also fails if the Worker panicked, or a recorder met a bad signature or a throwing responder. */
  async stop() {
    const recorders = [this.handler, this.alerts, this.source].filter(Boolean);
    try {
      await this.kill();
    } finally {
      await Promise.all(recorders.map((recorder) => recorder.stop()));
      fs.rmSync(this.#stateDir, { recursive: true, force: true, maxRetries: 3 });
    }
    assert.deepEqual(
      recorders.flatMap(({ errors }) => errors),
      [],
    );
    const panics = this.logLines.filter((line) => /panicked at|RuntimeError/.test(line));
    assert.deepEqual(panics, []);
  }

  #workers() {
    const { config, settings, delivery, alerts, apart, producerSettings, source, queues, handlerBindings } =
      this.#options;
    const inorder = this.#worker('inorder', readBindings(config), {
      HANDLER_URL: delivery === 'webhook' ? this.handler.url : undefined,
      ALERT_URL: alerts ? this.alerts.url : undefined,
      GAP_SOURCE_URL: source === 'webhook' ? this.source.url : undefined,
      ...settings,
    });
    for (const binding of databaseBindings(this.#options.databases)) inorder.d1Databases[binding] ??= binding;
    const handler = { name: 'tools', entrypoint: 'Handler' };
    inorder.serviceBindings = {
      ...inorder.serviceBindings,
      ...Object.fromEntries(handlerBindings.map((name) => [name, { ...handler, props: { path: `/${name}` } }])),
      ...(delivery === 'binding' && { HANDLER: handler }),
      ...(source === 'producer' && { GAP_SOURCE: 'inorder-producer' }),
    };
    for (const name of queues)
      inorder.queueConsumers[name] = { maxBatchSize: 100, maxBatchTimeout: 0, maxRetries: 100 };
    const tools = {
      name: 'tools',
      compatibilityDate: inorder.compatibilityDate,
      // Lets it call the consumer directly.
      compatibilityFlags: ['service_binding_extra_handlers'],
      serviceBindings: { INORDER: 'inorder' },
      modulesRoot: ROOT,
      modules: [readTestWorker('tools.mjs')],
      bindings: { RECORDER_URL: this.handler.url },
      d1Databases: { ...inorder.d1Databases, PRODUCER_DB: 'producer' },
      queueProducers: {
        QUEUE: inorder.queueProducers.QUEUE,
        DEAD_LETTERS: { queueName: 'inorder-dlq' },
        ...Object.fromEntries(queues.map((queueName) => [queueName, { queueName }])),
      },
    };
    const workers = [{ ...inorder, ...this.#options.overrides }, tools, ...this.#options.workers];
    if (apart) {
      const bindings = { ...readBindings(config, 'producer'), d1Databases: { DB: 'producer' } };
      workers.push(this.#worker('inorder-producer', bindings, producerSettings));
    }
    return workers;
  }

  #worker(name, options, settings) {
    const wrapper = this.#options.probe ? readProbe() : [];
    const variables = {
      ...options.bindings,
      API_TOKEN: TOKENS.admin,
      PRODUCER_TOKEN: TOKENS.producer,
      READ_TOKEN: TOKENS.read,
      SIGNING_SECRET,
      ...settings,
    };
    return {
      ...options,
      name,
      modulesRoot: ROOT,
      modules: [...wrapper, ...this.#build],
      bindings: Object.fromEntries(Object.entries(variables).filter(([, v]) => v !== undefined)),
    };
  }

  async #tables() {
    const tables = await this.sql("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'inorder_*'");
    return tables.map(({ name }) => name);
  }

  #refuse(name, event, error) {
    return this.sql(`CREATE TRIGGER refuse_${name} ${event} BEGIN SELECT RAISE(ABORT, '${error}'); END`);
  }

  async #query(database, sql, params) {
    const [{ results }] = await this.#tools.act('/sql', { database, statements: [{ sql, params }] });
    return results;
  }

  #log(line) {
    if (process.env.E2E_LOGS) console.log(line);
    this.logLines.push(line);
    try {
      this.logs.push(JSON.parse(line));
    } catch {
      // The runtime's own messages are plain text.
    }
  }
}
