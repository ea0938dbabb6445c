import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { assertProblem, gate, pathOf, pick, range, startInorder, TIME, until } from '../support/index.mjs';

const inorder = await startInorder({
  settings: { RETRY_DELAYS: '10ms', ON_GAP: 'block', GAP_TIMEOUT: '200ms', SWEEP_INTERVAL: '1h' },
});
after(() => inorder.stop());
const { api, handler } = inorder;

const appendEach = (conversationId, bodies) => api.appendAll(bodies.map((body) => ({ conversationId, body })));
const transcript = (id) => api.list(pathOf(id, '/turns'));
const statuses = async (id) => (await api.list(pathOf(id, '/messages'))).map(({ status }) => status);
const mend = (id) => handler.on(id, () => {});
// Not a 503, since many of those in a row would hold the stream.
const LATER = { status: 500, headers: { 'retry-after': '3600' } };

/** Makes a turn fail until its conversation is `retrying` or `failed`, and returns the turn's id. */
async function stuck(id, state, bodies = ['bad']) {
  const failure = state === 'retrying' ? LATER : { status: 500 };
  handler.on(id, ({ messages }) => (messages.some(({ body }) => body === 'bad') ? failure : {}));
  await appendEach(id, bodies);
  return (await inorder.reaches(id, { state })).turn.id;
}

test('one list shows why a gapped, a failing, a paused and a slow conversation wait, and each has a remedy', async () => {
  const slow = gate();
  handler.on('why-slow', () => slow.opened);
  await appendEach('why-slow', [1, 2, 3, 4]);
  await api.append('why-gapped', 'x', { seq: 3 });
  await stuck('why-failing', 'failed', ['bad', 'bad']);
  await api.append('why-paused');
  await inorder.reaches('why-paused', { appliedSeq: 1 });
  await api.act(pathOf('why-paused', '/pause'));
  await appendEach('why-paused', [1, 2, 3]);
  await inorder.reaches('why-gapped', { state: 'gap' });
  await inorder.reaches('why-slow', { state: 'running' });

  const list = await api.list('/v1/conversations', { prefix: 'why-', state: 'gap,failed,paused,running' });
  assert.deepEqual(
    list.map((item) => [item.conversationId, item.state, item.blockingSeq, item.backlog]),
    [
      ['why-slow', 'running', 1, 4],
      ['why-gapped', 'gap', 1, 1],
      ['why-failing', 'failed', 1, 2],
      ['why-paused', 'paused', 2, 3],
    ],
  );
  assert.equal(new Set(list.map(({ reason }) => reason)).size, 4);
  for (const { oldestWaitingAt } of list) assert.match(oldestWaitingAt, TIME);

  const [, gapped, failing] = list;
  slow.open();
  await api.act(`/v1/gaps/${gapped.gapId}/skip`);
  await api.act(`/v1/turns/${failing.turn.id}/skip`);
  await api.act(pathOf('why-paused', '/resume'));
  for (const { conversationId } of list) await inorder.reaches(conversationId, { state: 'idle', backlog: 0 });
});

describe('retry', () => {
  test('a retrying turn runs now', async () => {
    const id = await stuck('now', 'retrying');
    assert.deepEqual(
      (await api.list('/v1/turns', { status: 'retrying', conversationId: 'now' })).map((turn) => turn.id),
      [id],
    );
    mend('now');
    await api.act(`/v1/turns/${id}/retry`);
    await inorder.reaches('now', { appliedSeq: 1 });
    assert.deepEqual(
      handler.turns('now').map((turn) => [turn.id, turn.replay]),
      [
        [id, false],
        [id, false],
      ],
    );
  });

  test('a failed turn gets fresh attempts', async () => {
    const id = await stuck('fresh', 'failed');
    await api.act(`/v1/turns/${id}/retry`);
    await until(() => handler.turns('fresh').length === 4);
    await inorder.reaches('fresh', { state: 'failed' });

    mend('fresh');
    await api.act(`/v1/turns/${id}/retry`);
    await inorder.reaches('fresh', { appliedSeq: 1 });
    assert.deepEqual(
      handler.turns('fresh').map((turn) => turn.id),
      Array(5).fill(id),
    );
  });

  test('a turn that the cursor has passed comes back out of order, and as no replay', async () => {
    const id = await stuck('passed', 'failed');
    await api.act(`/v1/turns/${id}/skip`);
    await api.append('passed', 'good');
    await inorder.reaches('passed', { appliedSeq: 2 });
    mend('passed');
    await api.act(`/v1/turns/${id}/retry`);
    await until(async () => (await api.read(`/v1/turns/${id}`)).status === 'done');

    assert.deepEqual(pick(handler.turns('passed').at(-1), 'id', 'replay', 'outOfOrder'), {
      id,
      replay: false,
      outOfOrder: true,
    });
    assert.deepEqual(await statuses('passed'), ['applied', 'applied']);
    await inorder.reaches('passed', { appliedSeq: 2, state: 'idle' });
  });

  test('good, bad, good in one turn: after a split and a skip both good ones are applied in order', async () => {
    const id = await stuck('poison', 'failed', ['good', 'bad', 'also good']);
    await api.act(`/v1/turns/${id}/retry`, { split: true });
    const { turn } = await inorder.reaches('poison', { state: 'failed', appliedSeq: 1 });
    await api.act(`/v1/turns/${turn.id}/skip`);
    await inorder.reaches('poison', { appliedSeq: 3 });

    assert.deepEqual(handler.seqsByTurn('poison'), [[1, 2, 3], [1, 2, 3], [1], [2], [2], [3]]);
    assert.deepEqual(handler.turns('poison').at(-1).skipped, [{ fromSeq: 2, toSeq: 2, reason: 'failed' }]);
    assert.deepEqual(
      (await transcript('poison')).map(({ status }) => status),
      ['done', 'failed', 'done'],
    );
    assert.deepEqual(await statuses('poison'), ['applied', 'failed', 'applied']);
  });

  test('retrying all failed turns leaves the retrying ones waiting', async () => {
    await stuck('all-waits', 'retrying');
    await stuck('all-1', 'failed');
    await stuck('all-2', 'failed');
    const failed = await api.list('/v1/turns', { status: 'failed', dismissed: false });
    for (const { conversationId } of failed) mend(conversationId);
    assert.equal((await api.act('/v1/turns/retry', { status: 'failed' })).count, failed.length);
    for (const { id } of failed) await until(async () => (await api.read(`/v1/turns/${id}`)).status === 'done');
    assert.equal(handler.turns('all-waits').length, 1);
  });

  test('a running or finished turn can be neither retried nor skipped', async () => {
    const running = gate();
    handler.on('busy', () => running.opened);
    await api.append('busy');
    const { id } = await until(() => handler.turns('busy')[0]);
    const assertRefused = async () => {
      for (const action of ['retry', 'skip'])
        assertProblem(await api.post(`/v1/turns/${id}/${action}`), 409, 'wrong_state');
    };
    await assertRefused();
    running.open();
    await inorder.reaches('busy', { appliedSeq: 1 });
    await assertRefused();
  });
});

test('a skipped retrying turn stays listed as failed, and the next turn is told', async () => {
  const id = await stuck('given-up', 'retrying');
  await api.append('given-up', 'good');
  await api.act(`/v1/turns/${id}/skip`);
  await inorder.reaches('given-up', { appliedSeq: 2 });
  assert.deepEqual(handler.turns('given-up').at(-1).skipped, [{ fromSeq: 1, toSeq: 1, reason: 'failed' }]);
  assert.ok((await api.list('/v1/turns', { status: 'failed' })).some((turn) => turn.id === id));
});

describe('replay', () => {
  test('messages come again in new turns, one at a time, and the cursor stays', async () => {
    await appendEach('again', range(1, 250));
    await inorder.reaches('again', { appliedSeq: 250 });
    const originals = handler.turns('again');
    const held = gate();
    handler.on('again', () => held.opened);

    await api.act(pathOf('again', '/replay'), { fromSeq: 11, toSeq: 240 });
    await until(() => handler.turns('again').length > originals.length);
    await api.append('again', 'new');
    await inorder.flush();
    assert.equal(handler.turns('again').length, originals.length + 1);
    assert.equal((await api.conversation('again')).appliedSeq, 250);

    held.open();
    await inorder.reaches('again', { appliedSeq: 251, state: 'idle' });
    const replays = handler.turns('again').filter(({ replay }) => replay);
    assert.deepEqual(
      replays.flatMap(({ messages }) => messages.map(({ body }) => body)),
      range(11, 240),
    );
    assert.ok(replays.every(({ id, messages }) => messages.length <= 100 && originals.every((turn) => turn.id !== id)));
  });

  test('a range that is backwards or above the cursor is refused', async () => {
    await appendEach('bounds', [1, 2]);
    await inorder.reaches('bounds', { appliedSeq: 2 });
    for (const body of [{ fromSeq: 1, toSeq: 3 }, { fromSeq: 2, toSeq: 1 }, {}]) {
      assertProblem(await api.post(pathOf('bounds', '/replay'), body), 422, 'invalid_field');
    }
    assertProblem(await api.post(pathOf('nobody', '/replay'), { fromSeq: 1, toSeq: 1 }), 404, 'not_found');
  });
});

test('a pause lets the running turn finish and appends go on, while turns wait', async () => {
  const running = gate();
  handler.on('pause', () => running.opened);
  await api.append('pause');
  await until(() => handler.turns('pause').length === 1);
  await api.act(pathOf('pause', '/pause'));
  await appendEach('pause', [2, 3]);
  running.open();
  await inorder.reaches('pause', { state: 'paused', appliedSeq: 1, backlog: 2 });
  await inorder.flush();
  assert.deepEqual(handler.seqs('pause'), [1]);

  await api.act(pathOf('pause', '/resume'));
  await inorder.reaches('pause', { appliedSeq: 3 });
  assert.deepEqual(handler.seqs('pause'), [1, 2, 3]);
});
