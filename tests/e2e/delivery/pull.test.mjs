// Long polls over real connections. The rules of pulling are in tests/native/delivery/pulling.rs.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { startInorder } from '../support/index.mjs';

const inorder = await startInorder({
  delivery: 'pull',
  probe: true,
  settings: { SWEEP_INTERVAL: '1h', CANARY_INTERVAL: '0' },
});
after(() => inorder.stop());
const { api, probe } = inorder;

const claim = async (waitMs) => (await api.act('/v1/turns/claim', { waitMs })).turns;
const complete = ([{ id, token }]) => api.act(`/v1/turns/${id}/complete`, { token });

test('a waiting claim does not poll D1, and wakes when work arrives over HTTP or the queue', async () => {
  await claim(1000);
  await probe.reset();
  await claim(2000);
  const { d1RoundTrips } = await probe.counts();
  assert.ok(d1RoundTrips <= 3, `${d1RoundTrips} round trips`);

  const arrivals = [() => api.append('by-http'), () => inorder.queue.send({ conversationId: 'by-queue', seq: 1 })];
  for (const arrive of arrivals) {
    const waiting = claim(25_000);
    await claim(100);
    await arrive();
    await complete(await waiting);
  }
});

test('a worker that hangs up while waiting takes no turn with it', async () => {
  const hangUp = api.postToAbandon('/v1/turns/claim', { waitMs: 25_000 });
  await claim(300);
  await hangUp();
  await claim(300);

  await api.append('orphan');
  const turns = await claim(25_000);
  assert.equal(turns[0].attempt, 1);
  await complete(turns);
});
