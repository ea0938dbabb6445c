// What ten times the size does to rows read and to memory. tests/native/growth.rs has more cases.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { FULL_SIZE, range, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({
  probe: true,
  settings: { ON_GAP: 'block', GAP_TIMEOUT: '200ms', TURN_WINDOW: '1h', SWEEP_INTERVAL: '1h' },
});
after(() => inorder.stop());
const { handler, probe, queue } = inorder;
const PATIENCE = { timeoutMs: 180_000 };
const MEMORY_BYTES = 64_000_000;
const COUNT = FULL_SIZE ? 50_000 : 10_000;
/** Together they come to 5 MB. */
const BODY_BYTES = 5_000_000 / COUNT;
const PER_QUEUE_MESSAGE = COUNT / 100;

/** Withholds seq 1 until 2 to `count` are buffered, and returns what the whole run cost. */
async function withholdFirst(conversationId, count) {
  await probe.reset();
  const envelopes = range(2, count).map((seq) => ({ conversationId, seq, body: `${seq}`.padEnd(BODY_BYTES) }));
  for (let i = 0; i < envelopes.length; i += PER_QUEUE_MESSAGE) {
    await queue.send(envelopes.slice(i, i + PER_QUEUE_MESSAGE));
    // One queue message at a time, so that only the buffer grows and not the batch in hand.
    await until(async () => (await probe.counts()).queueMessagesReceived > i / PER_QUEUE_MESSAGE, PATIENCE);
  }
  await inorder.reaches(conversationId, { state: 'gap', backlog: count - 1 }, PATIENCE);
  assert.deepEqual(handler.seqs(conversationId), []);

  await queue.send({ conversationId, seq: 1 });
  await until(() => handler.turns(conversationId).at(-1)?.messages.at(-1).seq === count, PATIENCE);
  await inorder.reaches(conversationId, { appliedSeq: count, backlog: 0 });
  assert.deepEqual(handler.seqs(conversationId), range(1, count));
  return probe.counts();
}

test('the messages behind a withheld first are applied in order, in flat memory and at linear cost', async (t) => {
  const small = await withholdFirst('small', COUNT / 10);
  const large = await withholdFirst('large', COUNT);
  for (const name of ['rowsRead', 'rowsWritten', 'statements', 'memoryBytes']) {
    t.diagnostic(`${name}: ${small[name]} for ${COUNT / 10} and ${large[name]} for ${COUNT}`);
  }

  for (const name of ['rowsRead', 'rowsWritten', 'statements']) {
    assert.ok(large[name] < 15 * small[name], `${name} grew from ${small[name]} to ${large[name]}`);
  }
  assert.ok(large.memoryBytes < MEMORY_BYTES);
  assert.ok(large.memoryBytes - small.memoryBytes < 2_000_000);
  assert.ok(large.maxQueriesPerInvocation < 800, `${large.maxQueriesPerInvocation} queries`);
});
