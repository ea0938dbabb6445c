// Runs a Worker of this folder on workerd inside the probe, bundled against the installed package.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { bundle, run, SHELL_ENV } from '../client/support.mjs';
import { Probe } from '../support/probe.mjs';
import { ROOT, readMigrations, readProbe } from '../support/project.mjs';
import { startRuntime } from '../support/runtime.mjs';
import { TRACER } from '../support/traces.mjs';
import { lend, pack, scratchDir } from './package.mjs';

const project = scratchDir();
const installed = path.join(project, 'node_modules/inorder');
fs.writeFileSync(path.join(project, 'package.json'), '{}');
await run('npm', ['install', await pack()], { cwd: project, env: SHELL_ENV });

lend(project, 'hono', 'drizzle-orm', 'kysely');
for (const file of fs.globSync('*.{mjs,ts}', { cwd: import.meta.dirname })) {
  fs.copyFileSync(path.join(import.meta.dirname, file), path.join(project, file));
}
const wasm = new Uint8Array(fs.readFileSync(path.join(installed, 'dist/worker/index_bg.wasm')));

/** `bindings` are the Worker's variables. With the `stateDir` of an app that has ended, it goes on from there. */
export async function startApp(bindings = {}, entry = 'app.mjs', { stateDir: earlier, traced = false } = {}) {
  const script = await bundle(path.join(project, entry), {
    external: ['cloudflare:*', '*.wasm'],
  });
  const object = (className) => ({ className, useSQLite: true });
  const worker = {
    name: 'app',
    compatibilityDate: '2026-12-01',
    modulesRoot: ROOT,
    modules: [
      ...readProbe(),
      { type: 'ESModule', path: path.join(ROOT, 'index.js'), contents: script },
      { type: 'CompiledWasm', path: path.join(ROOT, 'index_bg.wasm'), contents: wasm },
    ],
    bindings,
    streamingTails: traced ? [TRACER.name] : [],
    // DB, QUEUE and HANDLER are the user's own, and none of inorder's business.
    d1Databases: { APP_DB: 'app', APP_DB_1: 'app-1', DB: 'other' },
    queueProducers: { INORDER_QUEUE: { queueName: 'app-inorder' }, QUEUE: { queueName: 'other' } },
    queueConsumers: { 'app-inorder': { maxBatchTimeout: 0 }, other: { maxBatchTimeout: 0 } },
    serviceBindings: { HANDLER: () => new Response('not a handler of turns') },
    durableObjects: { INORDER_DISPATCHER: object('InorderDispatcher'), INORDER_RUNNER: object('InorderRunner') },
  };
  const logLines = [];
  const onLog = ({ message }) => {
    if (process.env.E2E_LOGS) console.log(message);
    logLines.push(message);
  };
  const [workers, stateDir] = [traced ? [worker, TRACER] : [worker], earlier ?? scratchDir()];
  const { miniflare, origins, kill } = await startRuntime({ workers, stateDir, onLog });
  const schema = [
    ...readMigrations(path.join(installed, 'migrations/producer')),
    'CREATE TABLE rows (key, value NOT NULL)',
  ];
  const databases = {};
  for (const binding of ['APP_DB', 'APP_DB_1']) {
    const db = await miniflare.getD1Database(binding, 'app');
    if (!earlier) await db.batch(schema.map((sql) => db.prepare(sql)));
    databases[binding] = db;
  }

  const post = async (route, body) =>
    (await fetch(origins.app + route, { method: 'POST', body: JSON.stringify(body) })).json();
  const events = await miniflare.getWorker('app');
  return {
    probe: new Probe({ act: post }),
    url: origins.app,
    logLines,
    stateDir,
    kill,
    /** For sending `queue` and `scheduled` events. */
    events,
    /** Gives the Worker one batch, and checks that it took all of it. */
    async send(queue, ...bodies) {
      const messages = bodies.map((body) => ({ id: crypto.randomUUID(), timestamp: new Date(), attempts: 1, body }));
      const { outcome, retryMessages } = await events.queue(queue, messages);
      assert.deepEqual({ outcome, retryMessages }, { outcome: 'ok', retryMessages: [] });
    },
    stop: () => miniflare.dispose(),
    /** The values that were written for `key`, in the order of writing. */
    rows: async (key, binding = 'APP_DB') =>
      (await databases[binding].prepare('SELECT value FROM rows WHERE key = ? ORDER BY rowid').bind(key).raw()).flat(),
    async do(...call) {
      const { value, error } = await post('/do', call);
      if (error) throw Object.assign(new Error(), error);
      return value;
    },
  };
}
