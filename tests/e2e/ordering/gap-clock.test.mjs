// The gap clock reads the queue's age from a batch, and from the binding. Its rules are in tests/native/gaps.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startInorderFor, until } from '../support/index.mjs';

const SECOND = 1000;
const envelope = (conversationId, seq) => ({ conversationId, seq, body: seq });

async function startAtSpeed(t, speed, settings) {
  const inorder = await startInorderFor(t, { probe: true, settings: { ON_GAP: 'skip', ...settings } });
  await inorder.probe.setClockSpeed(speed);
  return inorder;
}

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
  const inorder = await startInorderFor(t, {
    probe: true,
    settings: { ON_GAP: 'skip', GAP_TIMEOUT: '300ms', GAP_PATIENCE: '2s' },
  });
  await inorder.probe.showQueueBacklog(1000, Date.now() - 60 * SECOND);
  assert.ok((await waitedForLoss(inorder, 'patient')) >= 2 * SECOND);

  await inorder.restart({ GAP_PATIENCE: '0' });
  await inorder.probe.showQueueBacklog(1000, Date.now() - 60 * SECOND);
  assert.ok((await waitedForLoss(inorder, 'impatient')) >= 300);
});
