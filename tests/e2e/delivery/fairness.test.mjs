import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { gate, numbered, pathOf, startInorder, until } from '../support/index.mjs';

const SLOTS = 4;
const inorder = await startInorder({
  settings: { CONCURRENCY: `${SLOTS}`, TURN_MAX_MESSAGES: '1', RETRY_DELAYS: '1h', SWEEP_INTERVAL: '1h' },
});
after(() => inorder.stop());
const { api, handler } = inorder;

const oneEach = (ids) => api.appendAll(ids.map((conversationId) => ({ conversationId })));
const flood = (id) => oneEach(Array(2000).fill(id));
const allDone = (ids) => until(() => ids.every((id) => handler.callsFor(id).some(({ status }) => status === 200)));
const callsTo = (ids) => handler.calls.filter(({ turn }) => ids.includes(turn.conversationId));

test('50 conversations finish behind 2,000 messages to one that always fails, which gets one call', async () => {
  handler.on('failing', () => ({ status: 500 }));
  await flood('failing');
  await oneEach(numbered('beside-failing-', 50));
  await allDone(numbered('beside-failing-', 50));
  assert.deepEqual(handler.seqs('failing'), [1]);
});

test('50 conversations finish during the first turn of a slow one with 2,000 messages, which takes one slot', async () => {
  const slow = gate();
  handler.on('slow', () => slow.opened);
  await flood('slow');

  const others = numbered('beside-slow-', 50);
  const held = gate();
  for (const id of others) handler.on(id, () => held.opened);
  await oneEach(others);
  await until(() => callsTo(others).length >= SLOTS - 1);
  assert.equal((await api.read('/v1/stats')).running, SLOTS);
  held.open();
  await allDone(others);
  assert.deepEqual(handler.seqs('slow'), [1]);

  await api.act(pathOf('slow', '/pause'));
  slow.open();
  await inorder.reaches('slow', { appliedSeq: 1 });
});

test('retries leave half of the slots to first attempts that are waiting', async () => {
  const [retried, fresh] = [numbered('retried-', 8), numbered('fresh-', 8)];
  const [blockers, held] = [gate(), gate()];
  for (const id of retried) handler.on(id, ({ attempt }) => (attempt === 1 ? { status: 500 } : held.opened));
  await oneEach(retried);
  for (const id of retried) await inorder.reaches(id, { state: 'retrying' });

  // With every slot taken, the retries come due first and the first attempts queue behind them.
  for (const id of numbered('blocker-', SLOTS)) handler.on(id, () => blockers.opened);
  await oneEach(numbered('blocker-', SLOTS));
  await until(() => callsTo(numbered('blocker-', SLOTS)).length === SLOTS);
  for (const id of retried) await api.act(`/v1/turns/${handler.turns(id)[0].id}/retry`);
  for (const id of fresh) handler.on(id, () => held.opened);
  await oneEach(fresh);
  blockers.open();

  await until(() => callsTo([...retried, ...fresh]).length === retried.length + SLOTS);
  assert.ok(callsTo(fresh).length >= SLOTS / 2, `${callsTo(fresh).length} first attempts`);
  held.open();
  await allDone([...retried, ...fresh]);
});

test('after its turn a flooded conversation goes to the back', async (t) => {
  await inorder.restart({ CONCURRENCY: '1' });
  t.after(() => inorder.restart({ CONCURRENCY: `${SLOTS}` }));
  const first = gate();
  handler.on('hot', () => first.opened);
  await oneEach(Array(30).fill('hot'));
  await until(() => handler.turns('hot').length === 1);
  const others = numbered('beside-hot-', 10).reverse();
  for (const id of others) {
    await api.append(id);
    const appended = Date.now();
    await until(() => Date.now() > appended);
  }
  first.open();
  await inorder.reaches('hot', { appliedSeq: 30 });

  const order = callsTo(['hot', ...others]).map(({ turn }) => turn.conversationId);
  assert.deepEqual(order, ['hot', ...others, ...Array(29).fill('hot')]);
});
