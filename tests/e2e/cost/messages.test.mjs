// What D1 and Queues bill for a message. `npm run bench -- --cost` counts more cases.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { costOfLoneMessage, numbered, range, startInorder, startInorderFor } from '../support/index.mjs';

const QUIET = { SWEEP_INTERVAL: '1h', CANARY_INTERVAL: '0' };
const inorder = await startInorder({ probe: true, settings: QUIET });
after(() => inorder.stop());

test('a lone message writes five rows, and nothing crosses the queue', async (t) => {
  const { rowsWritten, rowsRead, d1RoundTrips, queueMessagesSent } = await costOfLoneMessage(inorder, 'lone');
  t.diagnostic(`${rowsWritten} rows written, ${rowsRead} read, ${d1RoundTrips} round trips`);
  assert.ok(rowsWritten <= 5);
  assert.equal(queueMessagesSent, 0);
});

test('64 pull workers, 20 ms from D1, share round trips', async (t) => {
  const { api, probe } = await startInorderFor(t, { probe: true, delivery: 'pull', settings: QUIET });
  const count = 640;
  await api.appendAll(numbered('c', count).map((conversationId) => ({ conversationId })));
  await probe.delayDatabase(20);
  await probe.reset();
  async function work() {
    for (;;) {
      const [turn] = (await api.act('/v1/turns/claim')).turns;
      if (!turn) return;
      await api.act(`/v1/turns/${turn.id}/complete`, { token: turn.token });
    }
  }
  await Promise.all(range(1, 64).map(work));
  const { d1RoundTrips } = await probe.counts();
  t.diagnostic(`${d1RoundTrips / count} round trips a turn`);
  assert.equal((await api.read('/v1/stats')).backlog, 0);
  assert.ok(d1RoundTrips / count <= 0.4);
});
