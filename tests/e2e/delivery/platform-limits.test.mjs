// Production enforces these limits and the local runtime does not, so the probe counts them.

import assert from 'node:assert/strict';
import { after, beforeEach, test } from 'node:test';
import { FULL_SIZE, gate, pathOf, range, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({ probe: true, apart: true, settings: { CONCURRENCY: '64', RETRY_DELAYS: '1h' } });
after(() => inorder.stop());
const { api, handler, probe, producer, queue } = inorder;
beforeEach(() => {
  handler.calls.length = 0;
  handler.respond = () => {};
  return probe.reset();
});

const PATIENCE = { timeoutMs: 180_000 };
const CEILINGS = {
  maxCallsWaiting: 5,
  maxQueriesPerInvocation: 800, // of 1,000
  maxSubrequestsPerInvocation: 8_000, // of 10,000
  maxBoundBytes: 2_000_000,
  maxParameters: 100,
  maxSqlBytes: 100_000,
  maxQueueMessageBytes: 128_000,
  maxQueueBatchBytes: 256_000,
};

async function assertWithinLimits(t, measured = probe) {
  const counts = await measured.counts();
  t.diagnostic(
    Object.keys(CEILINGS)
      .map((name) => `${name} ${counts[name]}`)
      .join(', '),
  );
  assert.ok(counts.statements > 0);
  for (const [name, ceiling] of Object.entries(CEILINGS))
    assert.ok(counts[name] <= ceiling, `${name} is ${counts[name]}`);
  return counts;
}

const drained = () => inorder.drained(PATIENCE);

test('at CONCURRENCY=64, 64 slow calls run at once and no object waits on more than five', async (t) => {
  const slow = gate();
  handler.respond = () => slow.opened;
  await api.appendAll(range(1, 100).map((n) => ({ conversationId: `slow-${n}` })));
  await until(() => handler.calls.length >= 64);
  await api.append('slow-101');
  assert.equal((await api.read('/v1/stats')).running, 64);
  assert.equal(handler.calls.length, 64);

  slow.open();
  await drained();
  assert.equal((await assertWithinLimits(t)).fetches, 101);
});

test('thousands of conversations left retrying by an error recover with one call', async (t) => {
  const count = FULL_SIZE ? 5000 : 1200;
  handler.respond = () => ({ status: 500 });
  await api.appendAll(range(1, count).map((n) => ({ conversationId: `outage-${n}` })));
  await until(() => handler.calls.length === count, PATIENCE);
  await until(async () => (await api.read('/v1/stats')).running === 0);

  handler.calls.length = 0;
  handler.respond = () => {};
  assert.equal((await api.act('/v1/turns/retry', { status: 'retrying' })).count, count);
  await until(() => handler.calls.length >= count, PATIENCE);
  await drained();
  assert.equal(new Set(handler.calls.map(({ turn }) => turn.conversationId)).size, count);
  assert.equal(handler.calls.length, count);
  await assertWithinLimits(t);
});

// Escaping this once more, as a string inside a JSON parameter, would double its size.
const QUOTES = '"\\'.repeat(29_000);

test('full batches of bodies that grow when escaped stay within the size of a D1 value', async (t) => {
  await api.appendAll(range(1, 12).map(() => ({ conversationId: 'quotes', body: QUOTES })));
  await Promise.all(range(1, 30).map((n) => api.append(`quotes-${n}`, QUOTES)));
  await drained();
  assert.deepEqual(handler.bodies('quotes'), Array(12).fill(QUOTES));
  await assertWithinLimits(t);
});

test('64 large replies that arrive together are all stored', async (t) => {
  const together = gate();
  handler.respond = () => together.opened.then(() => ({ json: { reply: QUOTES } }));
  await api.appendAll(range(1, 64).map((n) => ({ conversationId: `replies-${n}` })));
  await until(() => handler.calls.length === 64);
  together.open();
  await drained();
  for (const n of range(1, 64)) assert.equal((await api.list(pathOf(`replies-${n}`, '/turns')))[0].reply, QUOTES);
  await assertWithinLimits(t);
});

test('a queue batch of large messages and large rejects is stored in pieces', async (t) => {
  const messages = range(1, 30).flatMap((seq) => [
    { conversationId: 'heavy', seq, body: QUOTES },
    { conversationId: 'heavy', seq, stray: QUOTES },
  ]);
  // The consumer sends these back for a retry, so that they come again as full batches.
  await probe.inject('d1-fails', { match: 'heavy' });
  await queue.sendAll(messages);
  await probe.heal();
  await inorder.reaches('heavy', { appliedSeq: 30 }, PATIENCE);
  await until(async () => (await api.list('/v1/rejects')).length === 30);
  await assertWithinLimits(t);
});

test('a producer that runs apart keeps each send within the limits of the queue', async (t) => {
  await producer.api.appendAll(range(1, 12).map(() => ({ conversationId: 'sent-large', body: QUOTES })));
  await producer.api.append('😀'.repeat(64), 'x'.repeat(119_998));
  await producer.api.appendAll(range(1, 1000).map((body) => ({ conversationId: 'sent-many', body })));
  await inorder.reaches('sent-large', { appliedSeq: 12 });
  await inorder.reaches('😀'.repeat(64), { appliedSeq: 1 });
  await inorder.reaches('sent-many', { appliedSeq: 1000 });
  assert.ok((await assertWithinLimits(t, producer.probe)).maxQueueMessageBytes > 120_000);
});
