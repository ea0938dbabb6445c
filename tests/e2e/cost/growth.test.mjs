// What ten times the size does to rows read and to memory. tests/native/growth.rs has more cases.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { range, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({
  probe: true,
  settings: { ON_GAP: 'block', GAP_TIMEOUT: '200ms', TURN_WINDOW: '1h', SWEEP_INTERVAL: '1h' },
});
after(() => inorder.stop());
const { handler, probe, queue } = inorder;
const PATIENCE = { timeoutMs: 180_000 };
const MEMORY_BYTES = 64_000_000;

/** Withholds seq 1 until 2 to `count` are buffered, and returns what the whole run cost. */
async function withholdFirst(conversationId, count) {
  await probe.reset();
  const envelopes = range(2, count).map((seq) => ({ conversationId, seq, body: `${seq}`.padEnd(100) }));
  for (let i = 0; i < envelopes.length; i += 500) {
    await queue.send(envelopes.slice(i, i + 500));
    // One queue message at a time, so that only the buffer grows and not the batch in hand.
    await until(async () => (await probe.counts()).queueMessagesReceived > i / 500, PATIENCE);
  }
  await inorder.reaches(conversationId, { state: 'gap', backlog: count - 1 }, PATIENCE);
  assert.deepEqual(handler.seqs(conversationId), []);

  await queue.send({ conversationId, seq: 1 });
  await until(() => handler.turns(conversationId).at(-1)?.messages.at(-1).seq === count, PATIENCE);
  await inorder.reaches(conversationId, { appliedSeq: count, backlog: 0 });
  assert.deepEqual(handler.seqs(conversationId), range(1, count));
  return probe.counts();
}

test('50,000 messages behind a withheld first are applied in order, in flat memory and at linear cost', async (t) => {
  const small = await withholdFirst('small', 5_000);
  const large = await withholdFirst('large', 50_000);
  for (const name of ['rowsRead', 'rowsWritten', 'statements', 'memoryBytes']) {
    t.diagnostic(`${name}: ${small[name]} for 5,000 and ${large[name]} for 50,000`);
  }

  for (const name of ['rowsRead', 'rowsWritten', 'statements']) {
    assert.ok(large[name] < 15 * small[name], `${name} grew from ${small[name]} to ${large[name]}`);
  }
  assert.ok(large.memoryBytes < MEMORY_BYTES);
  // The bodies alone come to 5 MB.
  assert.ok(large.memoryBytes - small.memoryBytes < 2_000_000);
  assert.ok(large.maxQueriesPerInvocation < 800, `${large.maxQueriesPerInvocation} queries`);
});

/** Gives each of `count` new conversations a message faster than the handler takes them. */
async function startConversations(prefix, count) {
  await probe.reset();
  const calls = handler.calls.length;
  const envelopes = range(1, count).map((n) => ({ conversationId: `${prefix}-${n}`, body: 'x'.repeat(200) }));
  for (let i = 0; i < count; i += 1_000) await inorder.api.appendAll(envelopes.slice(i, i + 1_000));
  await until(() => handler.calls.length === calls + count, PATIENCE);
  return probe.counts();
}

test('a backlog in 10,000 conversations costs each message what one in 1,000 does', async (t) => {
  const small = await startConversations('few', 1_000);
  const large = await startConversations('many', 10_000);
  for (const name of ['rowsRead', 'memoryBytes']) {
    t.diagnostic(`${name}: ${small[name]} for 1,000 and ${large[name]} for 10,000`);
  }
  assert.ok(large.rowsRead < 12 * small.rowsRead);
  assert.ok(large.memoryBytes < MEMORY_BYTES);
});
