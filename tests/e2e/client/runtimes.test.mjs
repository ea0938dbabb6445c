// The client in a Worker over a service binding, with pushed turns, and in a browser.
import assert from 'node:assert/strict';
import path from 'node:path';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';
import { handleTurn, Inorder, verifyTurn } from '../../../package/src/index.ts';
import { SIGNING_SECRET, startInorder, TOKENS } from '../support/index.mjs';
import { bundle, clientOf, ROOT, serve, signed, workerFrom } from './support.mjs';

const app = await workerFrom('app', path.join(import.meta.dirname, 'push-worker.mjs'), {
  serviceBindings: { INORDER: 'inorder' },
  bindings: { TOKEN: TOKENS.producer, SIGNING_SECRET },
});
const inorder = await startInorder({
  delivery: 'pull',
  workers: [app],
  overrides: { serviceBindings: { HANDLER: 'app' } },
});
after(() => inorder.stop());
const client = clientOf(inorder);
const say = (conversationId, text) => inorder.apiOf('app').act('/say', { conversationId, text });

const EVENT = JSON.stringify({ type: 'turn', data: { id: 't1', messages: [{ body: 'hi' }] } });
const push = (body, headers) => new Request('http://127.0.0.1/', { method: 'POST', body, headers });

test('a Worker appends over a binding, and its reply to the signed push is stored', async () => {
  assert.deepEqual(await say('bound', 'grüß'), [{ conversationId: 'bound', seq: 1, status: 'stored' }]);
  await inorder.reaches('bound', { appliedSeq: 1 });
  assert.equal((await client.turns('bound').toArray())[0].reply, 'GRÜSS');
});

test('a pushed turn that throws is retried, as late as it asks', async () => {
  const waitOf = async (text) => {
    await say(text, text);
    const { turn } = await inorder.reaches(text, { state: 'retrying' });
    return Date.parse(turn.nextAttemptAt) - Date.parse(turn.updatedAt);
  };
  assert.ok((await waitOf('wait')) > 3_000_000);
  assert.ok((await waitOf('break')) < 60_000);
  await assert.rejects(client.work({ handle() {} }), { code: 'push_mode' });
});

test('a push that is unsigned, altered, stale or signed by another gets 401', async () => {
  const status = async (body, headers) => (await inorder.apiOf('app').post('/', body, { headers })).status;
  assert.equal(await status(EVENT, signed(EVENT)), 200);
  assert.equal(await status(EVENT, {}), 401);
  assert.equal(await status(EVENT.replace('hi', 'ho'), signed(EVENT)), 401);
  assert.equal(await status(EVENT, signed(EVENT, { at: new Date(Date.now() - 3_600_000) })), 401);
  assert.equal(await status(EVENT, signed(EVENT, { secret: `whsec_${btoa('another secret')}` })), 401);
  assert.equal(await status('{"type":"alerts"}', signed('{"type":"alerts"}')), 204);
});

test('a missing secret is an error, and only `unsigned` skips the check', async () => {
  await assert.rejects(handleTurn(push(EVENT), { secret: undefined }, assert.fail), /secret is not set/);
  const response = await handleTurn(push(EVENT), { unsigned: true }, (turn) => turn.id);
  assert.deepEqual(await response.json(), { reply: 't1' });
});

test('verifyTurn takes bytes and plain headers, but not a parsed body', () => {
  assert.equal(verifyTurn(Buffer.from(EVENT), signed(EVENT), SIGNING_SECRET).id, 't1');
  assert.throws(() => verifyTurn(EVENT, {}, SIGNING_SECRET), { code: 'bad_signature' });
  assert.throws(() => verifyTurn(JSON.parse(EVENT), signed(EVENT), SIGNING_SECRET), /as it arrived/);
});

test('during a rotation, a push signed with any of the secrets is trusted', async () => {
  const other = `whsec_${btoa('the new secret')}`;
  for (const secret of [`${other}, ${SIGNING_SECRET}`, [other, SIGNING_SECRET], [SIGNING_SECRET, undefined]]) {
    assert.equal(verifyTurn(EVENT, signed(EVENT), secret).id, 't1');
    assert.equal((await handleTurn(push(EVENT, signed(EVENT)), { secret }, () => {})).status, 200);
  }
  assert.throws(() => verifyTurn(EVENT, signed(EVENT), [other]), { code: 'bad_signature' });
  for (const none of [[], ' , ']) assert.throws(() => verifyTurn(EVENT, signed(EVENT), none), /secret is not set/);
});

test('a committed reply stands, and a reply that is not JSON does not fail the turn', async (t) => {
  t.mock.method(console, 'error', () => {});
  const committed = JSON.stringify({ type: 'turn', data: { id: 't1', reply: 'first' } });
  const toSend = [];
  const again = await handleTurn(push(committed), { unsigned: true }, (turn) => toSend.push(turn.reply));
  assert.deepEqual([await again.json(), toSend], [{ reply: 'first' }, ['first']]);
  const unstorable = await handleTurn(push(EVENT), { unsigned: true }, () => 1n);
  assert.deepEqual([unstorable.status, await unstorable.json()], [200, {}]);
});

test('a pushed turn whose send failed is sent again with its committed reply, and not handled again', async (t) => {
  t.mock.method(console, 'error', () => {});
  const steps = [];
  const handler = {
    handle: () => `reply ${steps.push('handle')}`,
    send(reply, { attempt }) {
      steps.push(`send ${reply}`);
      if (attempt === 1) throw new Error('carrier down');
    },
  };
  const site = await serve(({ headers, body }) =>
    clientOf(pushing).handleTurn(
      { headers: new Headers(headers), text: () => body },
      { secret: SIGNING_SECRET },
      handler,
    ),
  );
  t.after(site.stop);
  const pushing = await startInorder({ settings: { HANDLER_URL: site.url, RETRY_DELAYS: '0' } });
  t.after(() => pushing.stop());
  await pushing.api.append('outward', 'hi');
  await pushing.reaches('outward', { appliedSeq: 1 });
  assert.deepEqual(steps, ['handle', 'send reply 1', 'send reply 1']);
  assert.equal((await clientOf(pushing).turns('outward').toArray())[0].reply, 'reply 1');
});

test('a call times out though the injected fetch ignores its signal', async () => {
  const deaf = new Inorder({ binding: { fetch: () => new Promise(() => {}) }, timeoutMs: 1, retries: 0 });
  await assert.rejects(deaf.stats(), { code: 'unreachable' });
});

const executablePath = process.env.INORDER_BROWSER;
test('a page writes through its own origin', { skip: !executablePath && 'INORDER_BROWSER is not set' }, async (t) => {
  const script = await bundle(path.join(ROOT, 'package/src/index.ts'), { platform: 'browser' });
  const site = await serve(async ({ method, url, body }) => {
    if (url === '/client.js') return new Response(script, { headers: { 'content-type': 'text/javascript' } });
    if (!url.startsWith('/inorder/')) return new Response('', { headers: { 'content-type': 'text/html' } });
    const { status, text } = await inorder.api.request(method, url.slice('/inorder'.length), body || undefined);
    return new Response(text, { status });
  });
  t.after(site.stop);
  const browser = await chromium.launch({ executablePath });
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(site.url);

  const seen = await page.evaluate(async () => {
    const { Inorder, InorderError } = await import('/client.js');
    const inorder = new Inorder({ url: '/inorder' });
    await inorder.append({ conversationId: 'page', body: 'first', deliver: false });
    await inorder.optimistic('page', (history) => [`after ${history.length}`]);
    await inorder.withLock('page', (lock) => lock.append([`after ${lock.headSeq}`]));
    const error = await inorder.append({ conversationId: 'page', body: 'x', expectedSeq: 1 }).catch((error) => error);
    const bodies = (await inorder.messages('page').toArray()).map(({ body }) => body);
    return { bodies, code: error instanceof InorderError && error.code };
  });
  assert.deepEqual(seen, { bodies: ['first', 'after 1', 'after 2'], code: 'conversation_changed' });
});
