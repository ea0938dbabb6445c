// A missing seq is given up only after time in which it could have got through.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FULL_SIZE, numbered, range, seededRandom, startInorderFor, until } from '../support/index.mjs';

const SECOND = 1000;
const envelope = (conversationId, seq) => ({ conversationId, seq, body: seq });

async function startAtSpeed(t, speed, settings) {
  const inorder = await startInorderFor(t, { probe: true, settings });
  await inorder.probe.setClockSpeed(speed);
  return inorder;
}

/** On a fast clock a lease can lapse, so a turn may be called twice. */
async function assertAllInOrder(inorder, ids, count) {
  const patience = { timeoutMs: 180_000 };
  await until(() => inorder.unrulyQueue.size === 0, patience);
  await inorder.drained(patience);
  const gaps = await inorder.api.list('/v1/gaps');
  assert.equal(gaps.length, 0, `${gaps.length} gaps, such as ${JSON.stringify(gaps[0])}`);
  assert.equal((await inorder.api.read('/v1/stats')).totals.late, 0);
  for (const id of ids) assert.deepEqual([...new Set(inorder.handler.seqs(id))], range(1, count), id);
}

test('100 conversations wait for a seq that is in the queue while D1 is down for 35 s', async (t) => {
  const inorder = await startAtSpeed(t, 10);
  const { probe, unrulyQueue } = inorder;
  const ids = numbered('c', 100);
  await inorder.api.appendAll(ids.flatMap((id) => [envelope(id, 1), envelope(id, 3)]));
  await probe.inject('d1-fails');
  unrulyQueue.send(ids.map((id) => envelope(id, 2)));
  await probe.reaches(probe.now() + 35 * SECOND);
  // Just after the consumer has put them off again, other traffic wakes the dispatcher.
  const { retries } = unrulyQueue;
  await until(() => unrulyQueue.retries > retries);
  await probe.heal();
  await inorder.api.append('other');
  await assertAllInOrder(inorder, ids, 3);
});

/** Sends each conversation a message every `everyMs`, before, during and after an outage of D1. */
async function sendThroughOutage({ probe, unrulyQueue }, ids, { everyMs, outageMs, lagMs }) {
  const [first, last] = [4, 4 + outageMs / everyMs];
  const started = probe.now();
  for (const seq of range(1, last + 4)) {
    await probe.reaches(started + seq * everyMs);
    if (seq === first) await probe.inject('d1-fails');
    if (seq === last) await probe.heal();
    for (const id of ids) unrulyQueue.send([envelope(id, seq)], { lagMs: lagMs() });
  }
  assert.ok(unrulyQueue.retries > 0);
  return last + 4;
}

test("the consumer's own backoff does not make an in-order producer late, at GAP_TIMEOUT=5s", async (t) => {
  const inorder = await startAtSpeed(t, 8, { GAP_TIMEOUT: '5s' });
  const ids = numbered('c', 5);
  const count = await sendThroughOutage(inorder, ids, { everyMs: 3 * SECOND, outageMs: 90 * SECOND, lagMs: () => 0 });
  await assertAllInOrder(inorder, ids, count);
});

test('at default settings, a five-minute outage under shuffled traffic leaves no gap and nothing late', async (t) => {
  const inorder = await startAtSpeed(t, FULL_SIZE ? 1 : 25);
  const ids = numbered('c', FULL_SIZE ? 100 : 5);
  const random = seededRandom(1);
  const traffic = { everyMs: 5 * SECOND, outageMs: 300 * SECOND, lagMs: () => random() * 12 * SECOND };
  const count = await sendThroughOutage(inorder, ids, traffic);
  await assertAllInOrder(inorder, ids, count);
  t.diagnostic(`${ids.length * count} messages, put off ${inorder.unrulyQueue.retries} times`);
});

test('a deadline that passed while the runtime was stopped starts again', async (t) => {
  const inorder = await startInorderFor(t, { settings: { ON_GAP: 'skip', GAP_TIMEOUT: '4s' } });
  await inorder.api.appendAll([envelope('c', 1), envelope('c', 3)]);
  const { missing } = await inorder.reaches('c', { appliedSeq: 1, state: 'buffering' });
  await inorder.kill();
  await until(() => Date.now() > Date.parse(missing[0].deadline) + 1500);
  await inorder.restart();
  await inorder.flush();

  assert.equal((await inorder.api.append('c', 2, { seq: 2 })).status, 'stored');
  await inorder.reaches('c', { appliedSeq: 3 });
  assert.deepEqual(inorder.handler.seqs('c'), [1, 2, 3]);
});

test('while the queue runs behind nothing is flagged, and a real loss is once it has caught up', async (t) => {
  const inorder = await startAtSpeed(t, 20);
  const { api, handler, probe, unrulyQueue } = inorder;
  const sentAt = probe.now();
  unrulyQueue.send([envelope('delayed', 2)], { lagMs: 100 * SECOND });
  unrulyQueue.send(['delayed', 'lost'].flatMap((id) => [envelope(id, 1), envelope(id, 3)]));

  await probe.reaches(sentAt + 60 * SECOND);
  const { state, reason } = await api.conversation('delayed');
  assert.equal(state, 'buffering');
  assert.match(reason, /queue/i);

  for (const id of ['delayed', 'lost']) await inorder.reaches(id, { appliedSeq: 3 });
  assert.deepEqual([...new Set(handler.seqs('delayed'))], [1, 2, 3]);
  assert.deepEqual(
    (await api.list('/v1/gaps')).map(({ conversationId }) => conversationId),
    ['lost'],
  );
});

/** Loses seq 1, and gives how long after seq 2 the gap was flagged. */
async function waitedForLoss(inorder, id) {
  await inorder.queue.send(envelope(id, 2));
  const [{ flaggedAt }] = await inorder.listed('/v1/gaps', { conversationId: id });
  const { messages } = await until(() => inorder.handler.turns(id)[0]);
  return Date.parse(flaggedAt) - Date.parse(messages[0].receivedAt);
}

test('a queue that never catches up is waited for until GAP_PATIENCE, and not at all with 0', async (t) => {
  const inorder = await startInorderFor(t, { probe: true, settings: { ON_GAP: 'skip', GAP_TIMEOUT: '300ms', GAP_PATIENCE: '2s' } });
  await inorder.probe.showQueueBacklog(1000, Date.now() - 60 * SECOND);
  assert.ok((await waitedForLoss(inorder, 'patient')) >= 2 * SECOND);

  await inorder.restart({ GAP_PATIENCE: '0' });
  await inorder.probe.showQueueBacklog(1000, Date.now() - 60 * SECOND);
  assert.ok((await waitedForLoss(inorder, 'impatient')) >= 300);
});

test('with an hour of patience, a loss is still flagged beside a small steady backlog, or with no metrics', async (t) => {
  const inorder = await startInorderFor(t, { probe: true, settings: { ON_GAP: 'skip', GAP_TIMEOUT: '500ms' } });
  for (const fault of ['metrics-fails', 'metrics-hangs']) {
    await inorder.probe.inject(fault);
    assert.ok((await waitedForLoss(inorder, fault)) >= 500);
    await inorder.probe.heal();
  }

  let seq = 0;
  const traffic = setInterval(() => inorder.unrulyQueue.send([envelope('steady', ++seq)], { lagMs: 200 }), 50);
  await waitedForLoss(inorder, 'beside').finally(() => clearInterval(traffic));
  assert.deepEqual(await inorder.api.list('/v1/gaps', { conversationId: 'steady' }), []);
});
