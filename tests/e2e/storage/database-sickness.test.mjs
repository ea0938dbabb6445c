// A database that answers, but not as it should: it refuses a row, hangs or is full.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertProblem, gate, numbered, pathOf, range, startInorderFor, until } from '../support/index.mjs';

const health = ({ api }) => api.as().get('/healthz');
const untilHealth = (inorder, status) =>
  until(async () => {
    const response = await health(inorder);
    return response.status === status && response;
  });

test('a conversation whose row SQL refuses is parked and alerted, and the others go on', async (t) => {
  const inorder = await startInorderFor(t, {
    probe: true,
    settings: { SWEEP_INTERVAL: '200ms', CANARY_INTERVAL: '0' },
  });
  const { api, handler } = inorder;
  const running = gate();
  handler.on('cursed', () => running.opened);
  await api.append('cursed', 'first');
  await until(() => handler.turns('cursed').length === 1);
  await api.append('cursed', 'second');
  await inorder.refuseWritesTo('cursed');
  running.open();
  await until(() => handler.callsFor('cursed')[0].endedAt);

  const others = numbered('other-', 20);
  await Promise.all(others.map((id) => api.append(id)));
  for (const id of others) await inorder.reaches(id, { appliedSeq: 1 });
  const alerts = await inorder.listed('/v1/alerts', { kind: 'parked' });
  assert.deepEqual(
    alerts.map(({ conversationId }) => conversationId),
    ['cursed'],
  );
  assert.match((await api.conversation('cursed')).reason, /parked/i);
  assert.equal((await health(inorder)).status, 200);

  await inorder.allowWrites();
  await until(async () => {
    await inorder.probe.advanceClock(60_000);
    return (await api.conversation('cursed')).appliedSeq === 2;
  });
  assert.deepEqual([...new Set(handler.bodies('cursed'))], ['first', 'second']);
});

test('if the dispatcher hangs, the append is answered as unknown, others go on, and its retry lands once', async (t) => {
  const inorder = await startInorderFor(t, { probe: true });
  const { api, probe } = inorder;
  await probe.setClockSpeed(5);
  const send = () => api.post('/v1/messages', { conversationId: 'c', body: 'stuck', idempotencyKey: 'k' });
  await probe.inject('object-hangs', { match: 'stuck' });
  let response;
  const sent = send().then((answer) => {
    response = answer;
  });
  await until(() => response, { timeoutMs: 20_000, what: 'a time limit' }).catch(async (error) => {
    await probe.heal().then(() => sent);
    throw error;
  });
  // With a key, it is safe for the Worker to go round a silent dispatcher.
  if (response.status !== 201) assert.match(assertProblem(response, 503, 'unavailable').detail, /unknown/);
  await api.append('other');
  await inorder.reaches('other', { appliedSeq: 1 });

  await probe.heal();
  assert.equal((await send()).body.seq, 1);
  await inorder.flush();
  await inorder.reaches('c', { headSeq: 1, appliedSeq: 1 });
});

test('a full database says so in health and in errors, and an erase still frees space', async (t) => {
  const inorder = await startInorderFor(t, { settings: { SWEEP_INTERVAL: '200ms' } });
  const { api } = inorder;
  await api.appendAll(range(1, 20).map(() => ({ conversationId: 'large', body: 'ballast '.repeat(1000) })));
  await inorder.drained();
  await inorder.fillDatabase();

  assert.match(
    assertProblem(await api.post('/v1/messages', { conversationId: 'c' }), 503, 'database_full').detail,
    /full/,
  );
  assertProblem(await untilHealth(inorder, 503), 503, 'database_full');
  const erased = await api.delete(pathOf('large'));
  assert.equal(erased.status, 200, erased.text);
  await until(async () => (await inorder.tablesHolding('ballast')).length === 0);

  await inorder.allowWrites();
  await untilHealth(inorder, 200);
  assert.equal((await api.append('c')).seq, 1);
  await inorder.reaches('c', { appliedSeq: 1 });
});
