import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { Api } from './api.mjs';
import { Probe } from './probe.mjs';
import { ROOT, readBindings, readBuild, readMigrations, readTestWorker } from './project.mjs';
import { QueueProducer } from './queue.mjs';
import { Recorder } from './recorder.mjs';
import { startRuntime } from './runtime.mjs';
import { until } from './util.mjs';

export const TOKENS = { admin: 'admin-7f3a', producer: 'producer-91c4', read: 'read-5be2' };
export const SIGNING_SECRET = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;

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
  /** Wraps the Workers so that `probe` works. */
  probe: false,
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

class Inorder {
  /** Every line that the Workers logged, and those that are JSON, parsed. */
  logLines = [];
  logs = [];
  handler;
  alerts;

  #options;
  #build;
  #runtime;
  #origins;
  #stateDir;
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

  /** Waits until a list is not empty, and returns its items. `where` narrows them. */
  listed(path, query, where = () => true) {
    const items = async () => {
      const found = (await this.api.list(path, query)).filter(where);
      return found.length > 0 && found;
    };
    return until(items, { what: `an item in ${path} ${JSON.stringify(query)} ${where}` });
  }

  async start() {
    const { settings, migrationDirs, apart } = this.#options;
    const { SIGNING_SECRET: secret } = { SIGNING_SECRET, ...settings };
    this.handler = await Recorder.start(secret);
    this.alerts = await Recorder.start(secret);
    await this.restart();

    const statements = migrationDirs.flatMap(readMigrations).map((sql) => ({ sql }));
    if (statements.length === 0) return;
    await this.#tools.act('/sql', { database: 'DB', statements });
    if (apart) await this.#tools.act('/sql', { database: 'PRODUCER_DB', statements });
  }

  /** Sends SIGKILL to the runtime. What was on the local queue is lost. */
  async kill() {
    const runtime = this.#runtime;
    this.#runtime = undefined;
    await runtime?.kill();
  }

  /** Deletes what the Durable Objects have stored, alarms included. The runtime must be down. */
  wipeObjects() {
    fs.rmSync(path.join(this.#stateDir, 'do'), { recursive: true });
  }

  /** Kills the runtime if it is up, and starts it on the same state with these settings changed. */
  async restart(settings) {
    await this.kill();
    this.#options.settings = { ...this.#options.settings, ...settings };
    this.#runtime = await startRuntime({
      workers: this.#workers(),
      stateDir: this.#stateDir,
      onLog: ({ message }) => this.#log(message),
    });
    this.#origins = this.#runtime.origins;
  }

  /** Also fails if the Worker panicked, or a recorder met a bad signature or a throwing responder. */
  async stop() {
    try {
      await this.kill();
    } finally {
      await Promise.all([this.handler?.stop(), this.alerts?.stop()]);
      fs.rmSync(this.#stateDir, { recursive: true, force: true, maxRetries: 3 });
    }
    assert.deepEqual([...(this.handler?.errors ?? []), ...(this.alerts?.errors ?? [])], []);
    const panics = this.logLines.filter((line) => /panicked at|RuntimeError/.test(line));
    assert.deepEqual(panics, []);
  }

  #workers() {
    const { config, settings, delivery, alerts, apart, producerSettings } = this.#options;
    const inorder = this.#worker('inorder', readBindings(config), {
      HANDLER_URL: delivery === 'webhook' ? this.handler.url : undefined,
      ALERT_URL: alerts ? this.alerts.url : undefined,
      ...settings,
    });
    if (delivery === 'binding') {
      inorder.serviceBindings = { HANDLER: { name: 'tools', entrypoint: 'Handler' } };
    }
    const tools = {
      name: 'tools',
      compatibilityDate: inorder.compatibilityDate,
      modulesRoot: ROOT,
      modules: [readTestWorker('tools.mjs')],
      bindings: { RECORDER_URL: this.handler.url },
      d1Databases: { DB: inorder.d1Databases.DB, PRODUCER_DB: 'producer' },
      queueProducers: { QUEUE: inorder.queueProducers.QUEUE, DEAD_LETTERS: { queueName: 'inorder-dlq' } },
    };
    const workers = [{ ...inorder, ...this.#options.overrides }, tools, ...this.#options.workers];
    if (apart) {
      const bindings = { ...readBindings(config, 'producer'), d1Databases: { DB: 'producer' } };
      workers.push(this.#worker('inorder-producer', bindings, producerSettings));
    }
    return workers;
  }

  #worker(name, options, settings) {
    const wrapper = this.#options.probe ? ['probe.mjs', 'clock.mjs', 'heap.mjs'].map(readTestWorker) : [];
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
