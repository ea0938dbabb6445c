// Holds the served OpenAPI document to the Worker's real routes and answers.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, test } from 'node:test';
import { Webhook } from 'standardwebhooks';
import { Contract } from '../client/contract.mjs';
import { ROOT, run } from '../client/support.mjs';
import { SIGNING_SECRET, startInorder, startInorderFor, TOKENS, until } from '../support/index.mjs';

const INORDER_STREAMS = JSON.stringify({
  orders: { keyPath: '/order' },
  timed: { keyPath: '/key', orderByPath: '/at', reorderWindow: '1h' },
});
const settings = { GAP_TIMEOUT: '200ms', ON_GAP: 'block', RETRY_DELAYS: '1h', HISTORY_TURNS: '2', INORDER_STREAMS };
const inorder = await startInorder({ delivery: 'pull', apart: true, settings });
after(() => inorder.stop());
const document = await inorder.api.as().read('/openapi.json');
const contract = new Contract(document);
const call = (operationId, status, request) => contract.call(inorder.api, operationId, status, request);

/** Calls a list, which must have items for their shape to be checked. */
async function list(operationId, request) {
  const { items } = await call(operationId, 200, request);
  assert.ok(items.length > 0, `${operationId} listed nothing`);
  return items;
}
const append = (status, body) => call('append', status, { body });
const claim = async () => (await call('claimTurns', 200, { body: { waitMs: 20_000, worker: 'w' } })).turns[0];

test('the generated parts of the client are fresh', async () => {
  await run(process.execPath, ['scripts/generate-client.ts', '--check'], { cwd: ROOT });
});

test('the served document is the one in the source', () => {
  assert.deepEqual(document, JSON.parse(fs.readFileSync(path.join(ROOT, 'src/api/openapi.json'), 'utf8')));
});

test('the check trips on a field that is extra, missing or of another type', () => {
  const check = (value) => () => contract.check({ $ref: '#/components/schemas/Receipt' }, value);
  const receipt = { conversationId: 'c', seq: 1, status: 'stored' };
  check(receipt)();
  assert.throws(check({ ...receipt, extra: 1 }), /additional/);
  assert.throws(check({ conversationId: 'c', seq: 1 }), /required/);
  assert.throws(check({ ...receipt, seq: '1' }), /integer/);
});

async function appendAndLock() {
  const envelope = { conversationId: 'log', body: { text: 'hi' }, deliver: false, idempotencyKey: 'k' };
  await append(201, envelope);
  await append(200, envelope);
  assert.equal((await append(409, { ...envelope, body: 'other' })).seq, 1);
  assert.equal((await append(409, { conversationId: 'log', expectedSeq: 0 })).missed.length, 1);
  await append(413, { conversationId: 'log', body: 'x'.repeat(120_001) });
  await append(422, { conversationId: 'log', parentSeq: 99 });
  await call('appendBatch', 200, { body: { messages: [{ conversationId: 'log', parentSeq: 0 }] } });
  await call('appendBatch', 409, { body: [{ conversationId: 'log', seq: 9 }] });

  const { token } = await call('lock', 200, { id: 'log', body: { leaseMs: 60_000 } });
  await call('lock', 409, { id: 'log' });
  assert.ok((await call('getConversation', 200, { id: 'log' })).lockedUntil);
  await call('heartbeatLock', 200, { id: 'log', body: { token, leaseMs: 60_000 } });
  await call('releaseLock', 200, { id: 'log', body: { token } });
  await call('heartbeatLock', 409, { id: 'log', body: { token } });
  await list('listLeaves', { id: 'log' });
  await list('listMessages', { id: 'log', query: { leaf: 2 } });
  assert.ok((await call('listMessages', 200, { id: 'log', query: { afterSeq: 0, limit: 1 } })).nextCursor);
}

async function handleTurns() {
  await append(201, { conversationId: 'c', body: 1 });
  const first = await claim();
  const attempt = ({ id, token }, fields) => ({ id, body: { token, ...fields } });
  await call('heartbeatTurn', 200, attempt(first, { leaseMs: 60_000 }));
  await call('heartbeatTurn', 403, attempt({ ...first, token: 'never issued' }));
  await list('listTurns', { query: { status: 'running' } });
  await call('commitTurn', 200, attempt(first, { reply: 'r' }));
  await call('failTurn', 200, attempt(first, { error: 'e', retryAfterMs: 3_600_000 }));
  await call('heartbeatTurn', 409, attempt(first));
  await list('listConversations', { query: { state: 'retrying,failed', prefix: 'c' } });
  assert.equal((await call('retryTurns', 200, { body: { status: 'retrying' } })).count, 1);
  const second = await claim();
  assert.equal(second.reply, 'r');
  await call('completeTurn', 200, attempt(second));
  await call('completeTurn', 409, attempt(first));
  await call('retryTurn', 409, { id: first.id });
  await call('getTurn', 200, { id: first.id });

  await call('appendBatch', 200, { body: [{ conversationId: 'c' }, { conversationId: 'c' }] });
  const pair = await claim();
  assert.equal(pair.history.length, 1);
  await call('failTurn', 200, attempt(pair, { permanent: true }));
  await call('retryTurn', 200, { id: pair.id, body: { split: true } });
  await list('listTranscript', { id: 'c', query: { order: 'newest', afterSeq: 1 } });
  const poison = await claim();
  await call('failTurn', 200, attempt(poison, { permanent: true }));
  await call('getConversation', 200, { id: 'c' });
  await call('skipTurn', 200, { id: poison.id });
  const last = await claim();
  assert.equal(last.skipped.length, 1);
  await call('completeTurn', 200, attempt(last, { note: 'n' }));
  await call('getReply', 200, { id: 'c', query: { seq: 3 } });
  await call('getReply', 204, { id: 'c', query: { seq: 4, waitMs: 1 } });
  await call('skipTurns', 200, { body: { conversationId: 'c' } });

  await call('pauseConversation', 200, { id: 'c' });
  await call('replayMessages', 200, { id: 'c', body: { fromSeq: 1, toSeq: 3 } });
  await list('listTranscript', { id: 'c' });
  await call('resumeConversation', 200, { id: 'c' });
  await claim();
  assert.ok((await call('cancelConversation', 200, { id: 'c', body: { dropBacklog: true } })).turnId);
  await call('eraseConversation', 200, { id: 'log', query: { forget: true } });
  await call('eraseConversation', 200, { id: 'c' });
}

async function dealWithLosses() {
  await append(201, { conversationId: 'g', seq: 2, startSeq: 0 });
  await inorder.reaches('g', { state: 'gap' });
  assert.equal((await call('getConversation', 200, { id: 'g' })).missing.length, 1);
  const [gap] = await list('listGaps', { query: { status: 'open', conversationId: 'g' } });
  await call('skipGap', 200, { id: gap.id, body: { throughSeq: 1 } });
  await call('skipGap', 409, { id: gap.id });
  assert.equal((await append(201, { conversationId: 'g', seq: 0, startSeq: 0 })).status, 'late');
  assert.equal((await call('getGap', 200, { id: gap.id })).undelivered.length, 1);
  await list('listFates', { id: 'g', query: { fromSeq: 0, toSeq: 2 } });
  await call('replayGap', 200, { id: gap.id });
  await call('dismissGap', 200, { id: gap.id });
  await call('replayGaps', 200, { body: { stream: 'default' } });
  await call('dismissGaps', 200, { body: { flaggedThrough: gap.flaggedAt } });

  await inorder.queue.send({ conversationId: 'r', stray: 1 });
  await inorder.queue.send('not JSON', { contentType: 'text' });
  await inorder.queue.send(Buffer.from([0xff, 0]), { contentType: 'bytes' });
  await until(async () => (await call('getStats', 200)).rejects === 3);
  const rejects = await list('listRejects');
  await call('retryReject', 422, { id: rejects.find(({ payloadEncoding }) => payloadEncoding === 'json').id });
  await call('retryReject', 200, { id: rejects[0].id, body: { envelope: { conversationId: 'r', seq: 1 } } });
  await call('getReject', 200, { id: rejects[1].id });
  await call('deleteReject', 200, { id: rejects[1].id });
  await call('retryRejects', 200, { body: { throughId: rejects[2].id } });
  assert.equal((await call('discardRejects', 200)).count, 1);
  await append(201, { conversationId: 'r', seq: 5000 });
  await call('truncateConversation', 200, { id: 'r', body: { afterSeq: 1 } });

  const [alert] = await list('listAlerts', { query: { kind: 'gap', acknowledged: false } });
  await call('acknowledgeAlert', 200, { id: alert.id });
  await call('acknowledgeAlerts', 200);
  await list('listAlerts');
}

async function useStreams() {
  await call('pauseStream', 200, { id: 'orders' });
  await call('appendEvents', 201, { id: 'orders', body: { order: 7 } });
  await call('appendEvents', 200, { id: 'orders', body: [{ order: 7 }] });
  assert.equal((await call('appendEvents', 422, { id: 'orders', body: [{ order: 7 }, {}] })).index, 1);
  await call('appendEvents', 409, { id: 'default', body: { order: 7 } });
  await list('listStreams');
  await call('resumeStream', 200, { id: 'orders' });
  await call('rebuildStream', 409, { id: 'orders' });
  assert.equal((await call('appendEvents', 201, { id: 'timed', body: { key: 'k', at: 1 } })).status, 'held');
  assert.equal((await list('listUpcoming', { id: 'timed', query: { key: 'k' } })).length, 1);
  await call('lowerMark', 200, { id: 'timed:k' });
  assert.equal((await call('claimTurns', 200, { body: { stream: 'orders' } })).turns[0].stream, 'orders');
}

async function askTheProducer() {
  const { api } = inorder.producer;
  await api.appendAll([{ conversationId: 'p' }]);
  const now = new Date();
  const body = { type: 'missing', timestamp: now.toISOString(), data: { conversationId: 'p', fromSeq: 1, toSeq: 1 } };
  const headers = {
    'webhook-id': 'ask',
    'webhook-timestamp': Math.floor(now / 1000),
    'webhook-signature': new Webhook(SIGNING_SECRET).sign('ask', now, JSON.stringify(body)),
  };
  assert.equal((await contract.call(api.as(), 'findMissing', 200, { body, headers })).messages.length, 1);
  await contract.call(api, 'findMissing', 401, { body });
  await call('findMissing', 404, { body, headers });
}

async function watch() {
  for (const range of ['hour', 'day']) await call('getSeries', 200, { query: { range } });
  for (const id of ['getStats', 'getDiagnosis', 'getAccess', 'getMetrics', 'getHealth', 'getOpenApi', 'getDashboard']) {
    await call(id, 200);
  }
}

test('every operation answers and refuses as the document says', async () => {
  for (const tour of [appendAndLock, handleTurns, dealWithLosses, useStreams, askTheProducer, watch]) await tour();
  const unseen = [...contract.operations.keys()].filter((id) => !contract.succeeded.has(id));
  // It needs a handler in the same Worker: see ../worker/shop.test.mjs.
  assert.deepEqual(unseen, ['rebuildStream']);

  for (const [id, { method, route, security, requestBody, parameters }] of contract.operations) {
    if (security?.length === 0) continue;
    await contract.call(inorder.api.as(), id, 401, { id: '1' });
    if (method !== 'GET') await contract.call(inorder.api.as(TOKENS.read), id, 403, { id: '1' });
    if (requestBody) await call(id, 400, { id: contract.succeeded.get(id)?.id ?? 'orders', raw: '{' });
    if (parameters?.some(({ name }) => name === 'limit')) await call(id, 422, { id: 'c', query: { limit: 'x' } });
    if (route.includes('{') && !requestBody && id !== 'getReply') await call(id, 404, { id: '999999' });
  }
});

test('what is pushed is as the webhooks say', async (t) => {
  const pushing = await startInorderFor(t, {
    alerts: true,
    source: 'webhook',
    settings: { ON_GAP: 'skip', GAP_TIMEOUT: '200ms' },
  });
  await pushing.api.appendAll([{ conversationId: 'pushed', seq: 2 }]);
  const recorders = { missing: pushing.source, alerts: pushing.alerts, turn: pushing.handler };
  for (const [name, { post }] of Object.entries(document.webhooks)) {
    const { payload } = await until(() => recorders[name].calls[0]);
    contract.check(post.requestBody.content['application/json'].schema, payload);
  }
  await contract.call(pushing.api, 'claimTurns', 409);

  await pushing.restart({ GAP_TIMEOUT: 'soon' });
  await contract.call(pushing.api, 'getHealth', 503);
});
