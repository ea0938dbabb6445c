// `inorder doctor` against a running installation, and against what a wrong URL or token leads to.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, test } from 'node:test';
import { serve } from '../client/support.mjs';
import { startInorder, startInorderFor, TOKENS } from '../support/index.mjs';
import { installCommand, scratch } from './command.mjs';

const { run } = installCommand();
const doctor = (url, INORDER_TOKEN = TOKENS.admin) => run(['doctor', url], { env: { INORDER_TOKEN } });
const inorder = await startInorder();
after(() => inorder.stop());

test('a sound installation passes every check, and its handler is not called', async () => {
  const { status, output } = await run(['doctor', `${inorder.url}/#/gaps`, '--token', TOKENS.admin]);
  assert.equal(status, 0, output);
  for (const name of ['schema', 'guard', 'writes', 'canary', 'distance', 'settings', 'streams']) {
    assert.match(output, new RegExp(`^ok +${name} +\\w`, 'm'));
  }
  assert.deepEqual(inorder.handler.calls, []);
});

for (const [fault, options, shown] of [
  ['a bad setting', { settings: { GAP_TIMEOUT: 'soon' } }, /^FAIL +settings .*GAP_TIMEOUT.*\n +Remedy: \w/m],
  ['a database with no tables', { migrationDirs: [] }, /^FAIL +schema .*migrations apply.*\n +Remedy: \w/m],
]) {
  test(`${fault} fails, with its remedy`, async (t) => {
    const { status, output } = await doctor((await startInorderFor(t, options)).url);
    assert.match(output, shown);
    assert.equal(status, 1);
  });
}

test('a consumer that could strand events fails, until init has mended it', async (t) => {
  const INORDER_STREAMS = JSON.stringify({ orders: { queue: 'orders', keyPath: '/id' } });
  const { url } = await startInorderFor(t, { settings: { INORDER_STREAMS } });
  const cwd = fs.mkdtempSync(path.join(scratch, 'project-'));
  const queues = { consumers: [{ queue: 'orders', dead_letter_queue: 'failed' }] };
  fs.writeFileSync(path.join(cwd, 'wrangler.json'), JSON.stringify({ name: 'shop', queues }));
  const examine = () => run(['doctor', url, '--token', TOKENS.admin], { cwd });

  const { status, output } = await examine();
  assert.match(
    output,
    /^FAIL +queues .*after 3 retries.*to failed, which inorder does not read.*\n.*init --queue orders/m,
  );
  assert.equal(status, 1);
  await run(['init', '--queue', 'orders'], { cwd });
  assert.equal((await examine()).status, 0);
});

test('a missing, wrong or weaker token is named as the cause, and is not printed', async () => {
  for (const token of ['', 'wrong-4d1e', TOKENS.read]) {
    const { status, output } = await doctor(inorder.url, token);
    assert.match(output, /Remedy: Set INORDER_TOKEN/);
    assert.deepEqual([status, token !== '' && output.includes(token)], [1, false]);
  }
});

test('a URL that is not inorder, or that does not answer, is named as the cause', async () => {
  const site = await serve(({ url }) => (url.startsWith('/json') ? Response.json({}) : new Response('<h1>Shop</h1>')));
  const results = [await doctor(site.url), await doctor(`${site.url}/json`), await doctor(`${inorder.url}/wrong`)];
  site.stop();
  for (const { status, output } of [...results, await doctor(site.url), await doctor('ftp://127.0.0.1')]) {
    assert.match(output, /Give the URL that Wrangler printed/);
    assert.equal(status, 1);
  }
});

test('without a command or a URL it shows its usage', async () => {
  for (const [args, expected] of [
    [[], 1],
    [['doctor'], 1],
    [['docter'], 1],
    [['init', '--help'], 0],
  ]) {
    const { status, output } = await run(args);
    assert.deepEqual([status, output.includes('inorder doctor URL')], [expected, true]);
  }
});
