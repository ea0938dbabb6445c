// More work than fits at once: every bound pushes back, and nothing is lost or run twice.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  assertProblem,
  FULL_SIZE,
  fromWithin,
  gate,
  numbered,
  pathOf,
  range,
  startInorderFor,
  tally,
  until,
} from '../support/index.mjs';

const PATIENCE = { timeoutMs: FULL_SIZE ? 900_000 : 120_000 };
const MEMORY_BYTES = 64_000_000;
const oneEach = (ids) => ids.map((conversationId) => ({ conversationId }));

/** Also ends on a failed turn, which would block its conversation for good. */
async function assertOneCallEach({ api, handler }, ids) {
  let mostRunning = 0;
  const stats = await until(async () => {
    const now = await api.read('/v1/stats');
    mostRunning = Math.max(mostRunning, now.running);
    return now.backlog === now.failedTurns && now;
  }, PATIENCE);
  assert.equal(stats.failedTurns, 0, `${stats.failedTurns} successes were recorded as failed`);
  assert.deepEqual(tally(handler.calls.map(({ turn }) => turn.attempt)), { 1: ids.length });
  assert.equal(new Set(handler.calls.map(({ turn }) => turn.conversationId)).size, ids.length);
  return mostRunning;
}

test('at CONCURRENCY=1000 with 20 ms to D1, each conversation takes exactly one call', async (t) => {
  const settings = { CONCURRENCY: '1000', LEASE: FULL_SIZE ? '5s' : '30s', RETRY_DELAYS: 'none' };
  const inorder = await startInorderFor(t, { probe: true, settings });
  const ids = numbered('c', FULL_SIZE ? 40_000 : 1500);
  const allReady = gate();
  inorder.handler.respond = () => allReady.opened;
  await inorder.probe.delayDatabase(20);
  await inorder.api.appendAll(oneEach(ids));
  allReady.open();

  const mostRunning = await assertOneCallEach(inorder, ids);
  const { d1RoundTrips, memoryBytes, maxQueriesPerInvocation } = await inorder.probe.counts();
  t.diagnostic(
    `${ids.length} calls, ${mostRunning} running at most, ${d1RoundTrips} trips, ${memoryBytes} bytes of Wasm`,
  );
  assert.ok(mostRunning <= 1000, `${mostRunning} were running`);
  assert.ok(memoryBytes < MEMORY_BYTES && maxQueriesPerInvocation < 800);
});

async function assertFitsInMemory(t, inorder) {
  const memory = await inorder.memoryBytes();
  t.diagnostic(JSON.stringify(memory));
  assert.ok(memory.total < MEMORY_BYTES, JSON.stringify(memory));
}

/** Waits until the Worker has taken in all that it is going to while D1 hangs. */
async function untilMemorySettles({ probe }) {
  let [last, unchanged] = [0, 0];
  await until(async () => {
    const { memoryBytes } = await probe.counts();
    unchanged = memoryBytes === last ? unchanged + 1 : 0;
    last = memoryBytes;
    return unchanged >= 10;
  });
}

test('of 64 batches of 1.4 MB at once, those that do not fit get a 503, and store nothing', async (t) => {
  const inorder = await startInorderFor(t, { probe: true, inspect: true, delivery: 'pull' });
  const { api, probe } = inorder;
  const ids = numbered('c', 64);
  await probe.inject('d1-hangs', { match: 'xxxxxxxx' });
  const sent = ids.map((conversationId) => {
    const batch = range(1, 14).map(() => ({ conversationId, body: 'x'.repeat(100_000) }));
    // A refusal does not read the body, so the connection can close before the answer has been read.
    const isCutOff = (error) => ['EPIPE', 'ECONNRESET'].includes(error.code);
    return api
      .post('/v1/messages/batch', batch)
      .catch((error) => (isCutOff(error) ? { status: 503, wasCutOff: true } : Promise.reject(error)));
  });
  await untilMemorySettles(inorder);
  await assertFitsInMemory(t, inorder).finally(() => probe.heal());

  const responses = await Promise.all(sent);
  const statuses = tally(responses.map(({ status }) => status));
  assert.deepEqual(Object.keys(statuses), ['200', '503']);
  assert.ok(responses.some(({ status, wasCutOff }) => status === 503 && !wasCutOff));
  for (const [i, response] of responses.entries()) {
    assert.equal((await api.conversation(ids[i]))?.headSeq, response.status === 200 ? 14 : undefined);
    if (response.status === 200 || response.wasCutOff) continue;
    assert.match(assertProblem(response, 503, 'unavailable').detail, /nothing was stored/i);
    assert.match(response.headers['retry-after'], /^\d+$/);
  }
  await assertFitsInMemory(t, inorder);
  await api.appendAll(range(1, 14).map(() => ({ conversationId: 'after', body: 'x'.repeat(100_000) })));
});

test('replies of 119 KB that all arrive at once wait their turn, and are all stored', async (t) => {
  const ids = numbered('c', FULL_SIZE ? 1000 : 600);
  const inorder = await startInorderFor(t, { probe: true, inspect: true, settings: { CONCURRENCY: '1000' } });
  const { api, handler, probe } = inorder;
  const reply = 'y'.repeat(119_000);
  const together = gate();
  handler.respond = () => together.opened.then(() => ({ json: { reply } }));
  await api.appendAll(oneEach(ids));
  await until(() => handler.calls.length === ids.length);
  await probe.inject('d1-hangs', { match: 'yyyyyyyy' });
  together.open();
  await untilMemorySettles(inorder);
  await assertFitsInMemory(t, inorder).finally(() => probe.heal());

  await assertOneCallEach(inorder, ids);
  for (const id of [ids[0], ids.at(-1)]) assert.equal((await api.list(pathOf(id, '/turns')))[0].reply, reply);
  await assertFitsInMemory(t, inorder);
});

test('an overloaded dispatcher is called once for an append, which is answered 503', async (t) => {
  const { api, probe } = await startInorderFor(t, { probe: true });
  await api.append('c', 'first');
  await probe.inject('object-overloaded', { match: 'second' });
  const response = await api.post('/v1/messages', { conversationId: 'c', body: 'second', idempotencyKey: 'k' });
  assertProblem(response, 503, 'unavailable');
  assert.equal((await probe.counts()).faultsInjected, 1);
  assert.equal((await api.conversation('c')).headSeq, 1);
});

test('a handler that appends from within each turn never reaches the depth limit', async (t) => {
  const inorder = await startInorderFor(t, { probe: true, delivery: 'binding', settings: { SWEEP_INTERVAL: '1h' } });
  const { api, handler, probe } = inorder;
  await probe.limitDepth(16);
  // On a quiet system nothing else reaches the dispatcher and resets its depth.
  await probe.inject('queue-swallows');
  const statuses = [];
  handler.respond = async (_, call) => {
    if (statuses.length === 30) return;
    statuses.push((await api.post('/v1/messages', { conversationId: 'c' }, { headers: fromWithin(call) })).status);
  };
  await api.append('c');
  await until(async () => handler.seqs('c').includes(31) || (await probe.counts()).maxDepth > 16);

  const { maxDepth } = await probe.counts();
  assert.ok(maxDepth > 4 && maxDepth <= 16, `the depth reached ${maxDepth}`);
  assert.deepEqual([tally(statuses), handler.seqs('c')], [{ 201: 30 }, range(1, 31)]);
});
