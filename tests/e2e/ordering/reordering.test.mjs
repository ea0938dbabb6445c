import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { range, seededRandom, shuffled, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({ settings: { GAP_TIMEOUT: '4m', SWEEP_INTERVAL: '1s' } });
after(() => inorder.stop());
const { handler, queue } = inorder;

const send = (conversationId, seqs, fields) =>
  queue.sendAll(seqs.map((seq) => ({ conversationId, seq, body: seq, ...fields })));

test('a conversation that starts at 500 has a gap, unless startSeq says so', async () => {
  await send('undeclared', [500]);
  await send('declared', [501, 500], { startSeq: 500 });
  await inorder.reaches('declared', { appliedSeq: 501 });
  assert.deepEqual(handler.seqs('declared'), [500, 501]);
  assert.deepEqual(handler.turns('declared')[0].skipped, []);

  const { missing } = await inorder.reaches('undeclared', { state: 'buffering' });
  assert.deepEqual(
    missing.map(({ fromSeq, toSeq }) => [fromSeq, toSeq]),
    [[1, 499]],
  );
});

test('a delete never overtakes its create: 200 keys, shuffled and 10% doubled, leave no survivor', async () => {
  const random = seededRandom(1);
  const keys = range(1, 200).map((n) => `key-${n}`);
  const alive = new Set();
  for (const key of keys) {
    handler.on(key, ({ messages }) => {
      for (const { body } of messages) body === 'create' ? alive.add(key) : alive.delete(key);
    });
  }
  const events = keys.flatMap((conversationId) =>
    ['create', 'delete'].map((body, i) => ({ conversationId, seq: i + 1, body })),
  );
  await queue.sendAll(shuffled([...events, ...shuffled(events, random).slice(0, 40)], random));
  await until(() => keys.every((key) => handler.seqs(key).includes(2)));
  await inorder.flush();
  assert.deepEqual([...alive], []);
  for (const key of keys) assert.deepEqual(handler.bodies(key), ['create', 'delete']);
});

test('the buffer and the cursor survive a restart', async () => {
  await send('durable', [1, 3, 4]);
  await inorder.reaches('durable', { appliedSeq: 1, backlog: 2 });
  await inorder.restart();
  await send('durable', [1, 2]);
  await inorder.reaches('durable', { appliedSeq: 4 });
  assert.deepEqual(handler.seqs('durable'), range(1, 4));
});
