// What D1 and Queues bill for a message. `npm run bench -- --cost` counts more cases.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { costOfLoneMessage, numbered, pathOf, range, startInorder, startInorderFor } from '../support/index.mjs';

const QUIET = { SWEEP_INTERVAL: '1h', CANARY_INTERVAL: '0' };
const inorder = await startInorder({ probe: true, settings: QUIET });
after(() => inorder.stop());

test('a lone message writes five rows, and nothing crosses the queue', async (t) => {
  const { rowsWritten, rowsRead, d1RoundTrips, queueMessagesSent } = await costOfLoneMessage(inorder, 'lone');
  t.diagnostic(`${rowsWritten} rows written, ${rowsRead} read, ${d1RoundTrips} round trips`);
  assert.ok(rowsWritten <= 5);
  assert.equal(queueMessagesSent, 0);
});

for (const size of [200, 1000, 1400, 4200]) {
  test(`a body of ${size} bytes takes at most 2.2 times that, plus 500`, async (t) => {
    const count = 300;
    const body = 'x'.repeat(size - 2);
    const before = await inorder.databaseBytes();
    await inorder.api.appendAll(range(1, count).map(() => ({ conversationId: `size-${size}`, body })));
    await inorder.drained();
    const each = Math.round(((await inorder.databaseBytes()) - before) / count);
    t.diagnostic(`${each} bytes each`);
    assert.ok(each <= 2.2 * size + 500);
    assert.equal((await inorder.api.read(pathOf(`size-${size}`, '/messages?limit=1'))).items[0].body, body);
  });
}

test('an append beside 5,000 conversations that wait for quiet reads under 300 rows', async (t) => {
  const settings = { ...QUIET, TURN_QUIET: '1h', TURN_WINDOW: '2h' };
  const { api, probe } = await startInorderFor(t, { probe: true, settings });
  await api.appendAll(numbered('waiting-', 5000).map((conversationId) => ({ conversationId })));
  await api.append('warm-up');
  await probe.reset();
  for (const id of numbered('new-', 10)) await api.append(id);
  const { rowsRead } = await probe.counts();
  t.diagnostic(`${rowsRead / 10} rows read for each`);
  assert.ok(rowsRead / 10 < 300);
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
