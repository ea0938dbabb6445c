import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { pick, range, seededRandom, shuffled, startInorder, startInorderFor, until } from '../support/index.mjs';

// No deadline passes until a test moves the clock, however slow the machine is. Such a jump looks like
// an outage, which without GAP_PATIENCE=0 would start each deadline again.
const GAP_TIMEOUT_MS = 240_000;
const settings = { ON_GAP: 'skip', GAP_TIMEOUT: `${GAP_TIMEOUT_MS}ms`, GAP_PATIENCE: '0', SWEEP_INTERVAL: '1s' };
const inorder = await startInorder({ settings });
after(() => inorder.stop());
const { handler, queue } = inorder;

const send = (conversationId, seqs, fields) =>
  queue.sendAll(seqs.map((seq) => ({ conversationId, seq, body: seq, ...fields })));

test('3, then 1, 2, 4 and 5 together, come out as 1 to 5', async () => {
  await send('hand-off', [3]);
  const waiting = await inorder.reaches('hand-off', { state: 'buffering' });
  assert.deepEqual(pick(waiting, 'headSeq', 'appliedSeq', 'backlog'), { headSeq: 3, appliedSeq: 0, backlog: 1 });
  await send('hand-off', [1, 2, 4, 5]);
  await inorder.reaches('hand-off', { appliedSeq: 5 });
  assert.deepEqual(handler.seqs('hand-off'), range(1, 5));
});

test('a new conversation that gets 2 first waits for 1', async () => {
  await send('two-first', [2]);
  await inorder.flush();
  assert.deepEqual(handler.seqs('two-first'), []);
  await send('two-first', [1]);
  await inorder.reaches('two-first', { appliedSeq: 2 });
  assert.deepEqual(handler.seqs('two-first'), [1, 2]);
});

test('a new conversation that gets only 1 does not wait', async () => {
  await send('only-one', [1]);
  assert.deepEqual((await inorder.reaches('only-one', { appliedSeq: 1 })).missing, []);
});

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

test('200 conversations shuffled, 10% doubled and 1% dropped come out in order with exactly the drops flagged', async (t) => {
  const inorder = await startInorderFor(t, { probe: true, settings });
  const { api, handler, queue } = inorder;
  const random = seededRandom(2);
  const ids = range(1, 200).map((n) => `storm-${n}`);
  const all = ids.flatMap((conversationId) => range(1, 20).map((seq) => ({ conversationId, seq, body: seq })));
  const kept = shuffled(all, random);
  const dropped = kept.splice(0, all.length / 100);
  const heads = ids.map((conversationId) => ({ conversationId, headSeq: 20 }));
  await queue.sendAll(shuffled([...kept, ...kept.slice(0, all.length / 10), ...heads], random));
  await inorder.flush();
  await until(async () => (await api.list('/v1/conversations', { state: 'ready,running' })).length === 0);

  // The dispatcher is idle, so no lease can lapse in the jump.
  await inorder.probe.advanceClock(GAP_TIMEOUT_MS);
  await until(async () => {
    const summaries = await api.list('/v1/conversations', { prefix: 'storm-' });
    return summaries.filter(({ appliedSeq }) => appliedSeq === 20).length === ids.length;
  });

  const gaps = await api.list('/v1/gaps');
  for (const id of ids) {
    const lost = dropped.filter(({ conversationId }) => conversationId === id).map(({ seq }) => seq);
    const flagged = gaps.filter((gap) => gap.conversationId === id).flatMap((gap) => range(gap.fromSeq, gap.toSeq));
    assert.deepEqual(
      flagged,
      lost.sort((a, b) => a - b),
      id,
    );
    assert.deepEqual(
      handler.bodies(id),
      range(1, 20).filter((seq) => !lost.includes(seq)),
      id,
    );
  }
  assert.deepEqual(await api.list('/v1/rejects'), []);
});
