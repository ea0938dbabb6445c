import assert from 'node:assert/strict';
import { after, afterEach, beforeEach, test } from 'node:test';
import { assertProblem, gate, pathOf, range, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({
  probe: true,
  settings: { SWEEP_INTERVAL: '500ms', LEASE: '2s', RETRY_DELAYS: '10ms,10ms,10ms,10ms', CANARY_INTERVAL: '0' },
});
after(() => inorder.stop());
const { api, handler, probe, queue } = inorder;
beforeEach(() => probe.reset());
afterEach(() => probe.heal());

const faultsHit = (count) => until(async () => (await probe.counts()).faultsInjected >= count);
const storedBodies = async (id) => (await api.list(pathOf(id, '/messages'))).map(({ body }) => body);
const replies = async (id) => (await api.list(pathOf(id, '/turns'))).map(({ reply }) => reply);

test('while D1 is down, appends, reads and /healthz answer 503, and no seq is used up', async () => {
  await probe.inject('d1-fails');
  for (const response of [await api.post('/v1/messages', { conversationId: 'down' }), await api.get('/v1/stats')]) {
    assertProblem(response, 503, 'unavailable');
    assert.match(response.headers['retry-after'], /^\d+$/);
  }
  // An answer is kept for a second.
  await until(async () => (await api.get('/healthz')).status === 503);
  assertProblem(await api.get('/healthz'), 503, 'unavailable');

  await probe.heal();
  assert.equal((await api.append('down')).seq, 1);
  await until(async () => (await api.get('/healthz')).status === 200);
});

test('an append that commits but reports an error is not repeated, and is delivered with no more traffic', async () => {
  await probe.inject('d1-commits-then-fails', { match: 'only once', times: 1 });
  const response = await api.post('/v1/messages', { conversationId: 'unknown-outcome', body: 'only once' });
  assertProblem(response, 503, 'unavailable');
  await until(() => handler.turns('unknown-outcome').length > 0);
  await inorder.reaches('unknown-outcome', { appliedSeq: 1, headSeq: 1 });
  assert.deepEqual(await storedBodies('unknown-outcome'), ['only once']);
});

for (const fault of ['d1-fails', 'd1-commits-then-fails']) {
  test(`${fault}: a batch sent again with its key lands once`, async () => {
    const id = `batch ${fault}`;
    const batch = ['question', 'answer'].map((body, i) => ({ conversationId: id, body, expectedSeq: i }));
    const send = () => api.post('/v1/messages/batch', batch, { headers: { 'idempotency-key': 'k' } });
    await probe.inject(fault, { match: 'question', times: 1 });
    await send();
    await faultsHit(1);
    assert.deepEqual(
      (await send()).body.results.map(({ seq }) => seq),
      [1, 2],
    );
    assert.deepEqual(await storedBodies(id), ['question', 'answer']);
  });

  test(`${fault}: a queue message is acked only once it is stored, and is stored once`, async () => {
    const id = `queued ${fault}`;
    await probe.inject(fault, { match: id, times: 1 });
    await queue.send([...range(1, 3).map((seq) => ({ conversationId: id, seq, body: seq })), { conversationId: id }]);
    await faultsHit(1);
    await until(async () => (await probe.counts()).queueMessagesReceived >= 2);
    await inorder.reaches(id, { appliedSeq: 3 });
    await inorder.flush();
    assert.deepEqual(handler.bodies(id), [1, 2, 3]);
    assert.equal((await api.list('/v1/rejects')).filter(({ conversationId }) => conversationId === id).length, 1);
  });

  test(`${fault}: a turn whose completion meets it is recorded once, and the next follows`, async () => {
    const id = `settled ${fault}`;
    handler.on(id, ({ messages }) => ({ json: { reply: `answer to ${messages[0].seq}` } }));
    await probe.inject(fault, { match: 'answer to 1', times: 1 });
    await api.append(id);
    await faultsHit(1);
    await until(async () => (await api.post('/v1/messages', { conversationId: id, idempotencyKey: 'k' })).status < 300);
    await inorder.reaches(id, { appliedSeq: 2 });
    assert.deepEqual(await replies(id), ['answer to 1', 'answer to 2']);
    assert.equal(new Set(handler.turns(id).map((turn) => turn.id)).size, 2);
  });
}

test('after an outage that spans a turn, work resumes with no new traffic', async () => {
  const running = gate();
  handler.on('outage', () => running.opened);
  await api.append('outage', 1);
  await until(() => handler.turns('outage').length === 1);
  await api.append('outage', 2);

  await probe.inject('d1-fails');
  running.open();
  await faultsHit(4);
  await probe.heal();
  await until(() => handler.seqs('outage').includes(2));
  await inorder.reaches('outage', { appliedSeq: 2 });
  assert.deepEqual(
    (await api.list(pathOf('outage', '/turns'))).map(({ status }) => status),
    ['done', 'done'],
  );
});
