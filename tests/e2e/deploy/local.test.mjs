// `npm run dev` with the real Wrangler, from a checkout inside a user's project.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { run, SHELL_ENV } from '../client/support.mjs';
import { Api, until } from '../support/index.mjs';
import { ROOT } from '../support/project.mjs';
import { checkoutInsideApp, SECOND_DATABASE } from './checkout.mjs';

const envOf = (checkout) => ({
  ...SHELL_ENV,
  PATH: [path.join(ROOT, 'node_modules/.bin'), SHELL_ENV.PATH].join(path.delimiter),
  INIT_CWD: checkout,
  XDG_CONFIG_HOME: path.join(checkout, '.config'),
  WRANGLER_SEND_METRICS: 'false',
  CLOUDFLARE_CF_FETCH_ENABLED: 'false',
  NO_COLOR: '1',
});

/** Runs the script for as long as `use` takes. */
async function withDev(checkout, flags, use) {
  const args = ['scripts/dev.ts', ...flags, '--port=0', '--inspector-port=0'];
  const child = spawn(process.execPath, args, { cwd: checkout, env: envOf(checkout), detached: true });
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const ready = () => {
    assert.equal(child.exitCode, null, output);
    return /Ready on (http:\S+)/.exec(output)?.[1];
  };
  try {
    const origin = await until(ready, { timeoutMs: 300_000, what: { toString: () => output } });
    await use(new Api(() => origin, 'dev'));
  } finally {
    if (child.exitCode === null) process.kill(-child.pid, 'SIGKILL');
    await closed;
  }
}

test("it serves inorder and not the user's Worker, on the local database of the first release", async () => {
  const { app, checkout } = checkoutInsideApp();
  // As that release left it: a database with no id, and its one migration.
  const released = { d1_databases: [{ binding: 'DB', database_name: 'inorder', migrations_dir: 'released' }] };
  fs.writeFileSync(path.join(checkout, 'released.json'), JSON.stringify(released));
  const schema = fs.readFileSync(path.join(ROOT, 'migrations/0001_inorder.sql'), 'utf8');
  fs.mkdirSync(path.join(checkout, 'released'));
  fs.writeFileSync(
    path.join(checkout, 'released/0001_inorder.sql'),
    `${schema}\nINSERT INTO inorder_conversations (id) VALUES ('old');`,
  );
  await run('wrangler', ['d1', 'migrations', 'apply', 'DB', '--local', '--config=released.json'], {
    cwd: checkout,
    env: envOf(checkout),
  });

  const idsOf = async (api) => (await api.list('/v1/conversations')).map(({ conversationId }) => conversationId);
  await withDev(checkout, [], async (api) => assert.deepEqual(await idsOf(api), ['old']));
  await withDev(checkout, ['--env', 'producer'], async (api) => assert.deepEqual(await idsOf(api), []));
  assert.equal(fs.existsSync(path.join(app, '.wrangler/state')), false);
});

test("beside the user's Worker, it is reached by a binding and by the queue, and keeps out of their database", async () => {
  const { checkout } = checkoutInsideApp();
  // With two databases, it is healthy only if each was migrated where `wrangler dev` opens it.
  fs.appendFileSync(path.join(checkout, 'wrangler.toml'), `${SECOND_DATABASE}[vars]\nINORDER_DATABASES = "DB,DB_1"\n`);
  await withDev(checkout, ['--beside', '../wrangler.jsonc'], async (app) => {
    await until(async () => (await app.get('/healthz')).status === 200);
    await app.append('bound', 'hello');
    await app.act('/events', { conversationId: 'queued', seq: 1 });
    await until(() => app.conversation('queued'));
    assert.deepEqual(await app.read('/tables'), []);
  });
});

test('--beside names what it takes', async () => {
  const { checkout } = checkoutInsideApp();
  await assert.rejects(
    run(process.execPath, ['scripts/dev.ts', '--beside=..'], { cwd: checkout, env: envOf(checkout) }),
    /is not a file/,
  );
});
