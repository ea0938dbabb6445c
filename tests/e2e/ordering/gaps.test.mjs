import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { assertProblem, gate, pick, startInorder, TIME, until } from '../support/index.mjs';

// The sweep is too rare to help: each deadline needs a timer of its own.
const inorder = await startInorder({
  settings: { ON_GAP: 'skip', GAP_TIMEOUT: '500ms', GAP_SKIP_MAX: '10', SWEEP_INTERVAL: '1h' },
});
after(() => inorder.stop());
const { api, handler, queue } = inorder;

const send = (conversationId, seqs) => queue.send(seqs.map((seq) => ({ conversationId, seq, body: seq })));
const gapsOf = (conversationId) => api.list('/v1/gaps', { conversationId });
const ranges = (items) => items.map(({ fromSeq, toSeq }) => [fromSeq, toSeq]);
const skippedIn = (id) => handler.turns(id).flatMap(({ skipped }) => skipped);
const alertsOf = async (id) =>
  (await api.list('/v1/alerts', { order: 'oldest' })).filter(({ conversationId }) => conversationId === id);

describe('ON_GAP=skip', { concurrency: true }, () => {
  test('1, then 9, is one gap of 2 to 8 under one deadline, and the handler is told', async () => {
    await send('hole', [1]);
    await inorder.reaches('hole', { appliedSeq: 1 });
    await send('hole', [9]);
    await until(() => handler.seqs('hole').includes(9));

    const gaps = await gapsOf('hole');
    assert.deepEqual(
      gaps.map((gap) => pick(gap, 'conversationId', 'fromSeq', 'toSeq', 'status', 'late')),
      [{ conversationId: 'hole', fromSeq: 2, toSeq: 8, status: 'skipped', late: 0 }],
    );
    assert.match(gaps[0].flaggedAt, TIME);
    const [, turn] = handler.turns('hole');
    assert.ok(Date.parse(gaps[0].flaggedAt) - Date.parse(turn.messages[0].receivedAt) >= 500);
    assert.deepEqual(turn.skipped, [{ fromSeq: 2, toSeq: 8, reason: 'gap' }]);
    assert.deepEqual(
      (await alertsOf('hole')).map(({ kind }) => kind),
      ['gap'],
    );
  });

  test('the handler is told of each skip once', async () => {
    await send('told', [2, 4]);
    await inorder.reaches('told', { appliedSeq: 4 });
    await send('told', [5]);
    await inorder.reaches('told', { appliedSeq: 5 });
    assert.deepEqual(
      handler.turns('told').map(({ skipped }) => ranges(skipped)),
      [[[1, 1]], [[3, 3]], []],
    );
  });

  test('headSeq gets a lost last message flagged, and the next turn is told', async () => {
    await send('tail', [1]);
    await queue.send({ conversationId: 'tail', headSeq: 3 });
    await inorder.reaches('tail', { appliedSeq: 3, state: 'idle' });
    assert.deepEqual(ranges(await gapsOf('tail')), [[2, 3]]);
    await send('tail', [4]);
    await inorder.reaches('tail', { appliedSeq: 4 });
    assert.deepEqual(skippedIn('tail'), [{ fromSeq: 2, toSeq: 3, reason: 'gap' }]);
  });

  test('a headSeq that is already met changes nothing', async () => {
    await send('met', [1, 2]);
    await queue.sendAll([1, 2].map((headSeq) => ({ conversationId: 'met', headSeq })));
    await inorder.flush();
    assert.deepEqual((await inorder.reaches('met', { appliedSeq: 2, headSeq: 2, state: 'idle' })).missing, []);
  });

  test('a missing seq is not flagged while something else holds the conversation up', async () => {
    const slow = gate();
    handler.on('behind', () => slow.opened);
    await send('behind', [1, 3]);
    const { missing } = await inorder.reaches('behind', { state: 'running' });
    await until(() => Date.now() > Date.parse(missing[0].deadline));
    await inorder.flush();
    assert.deepEqual(await gapsOf('behind'), []);

    assert.equal((await api.append('behind', 2, { seq: 2 })).status, 'stored');
    slow.open();
    await inorder.reaches('behind', { appliedSeq: 3 });
    assert.deepEqual(handler.seqs('behind'), [1, 2, 3]);
  });

  test('a gap of GAP_SKIP_MAX is skipped, and a wider one waits for an operator', async () => {
    await send('at-max', [11]);
    await send('over-max', [12]);
    await inorder.reaches('at-max', { appliedSeq: 11 });
    await inorder.reaches('over-max', { state: 'gap', appliedSeq: 0 });

    const [gap] = await api.list('/v1/gaps', { conversationId: 'over-max', status: 'open' });
    assert.equal((await api.act(`/v1/gaps/${gap.id}/skip`)).status, 'skipped');
    await inorder.reaches('over-max', { appliedSeq: 12 });
  });
});

describe('ON_GAP=block', { concurrency: true }, () => {
  before(() => inorder.restart({ ON_GAP: 'block' }));

  async function blocked(id, seqs) {
    await send(id, seqs);
    await inorder.reaches(id, { state: 'gap' });
    return (await gapsOf(id))[0];
  }

  test('later traffic moves no deadline, and several gaps wait side by side', async () => {
    await send('fixed', [5, 8]);
    const { missing: first } = await inorder.reaches('fixed', { state: 'gap' });
    assert.deepEqual(ranges(first), [
      [1, 4],
      [6, 7],
    ]);
    const { deadline } = first[0];
    assert.equal(first[1].deadline, deadline);

    await send('fixed', [3, 10]);
    const { missing } = await inorder.reaches('fixed', { backlog: 4 });
    assert.deepEqual(missing.slice(0, 3), [
      { fromSeq: 1, toSeq: 2, deadline },
      { fromSeq: 4, toSeq: 4, deadline },
      { fromSeq: 6, toSeq: 7, deadline },
    ]);
    assert.deepEqual(ranges(missing.slice(3)), [[9, 9]]);
    assert.ok(missing[3].deadline > deadline);
    assert.deepEqual(ranges(await gapsOf('fixed')), [[1, 4]]);
  });

  test('a partly filled gap keeps its id and range, and a skip passes only what is still missing', async () => {
    const gap = await blocked('partly', [1, 7]);
    await send('partly', [2, 4]);
    await inorder.reaches('partly', { appliedSeq: 2, state: 'gap' });
    const identity = (item) => pick(item, 'id', 'fromSeq', 'toSeq');
    assert.deepEqual((await gapsOf('partly')).map(identity), [identity(gap)]);

    await api.act(`/v1/gaps/${gap.id}/skip`);
    await inorder.reaches('partly', { appliedSeq: 7 });
    assert.deepEqual(handler.seqs('partly'), [1, 2, 4, 7]);
    assert.deepEqual(ranges(skippedIn('partly')), [
      [3, 3],
      [5, 6],
    ]);
    assert.deepEqual(
      (await gapsOf('partly')).map(({ id, status }) => [id, status]),
      [[gap.id, 'skipped']],
    );
  });

  test('a throughSeq outside the gap passes nothing beyond it', async () => {
    const gap = await blocked('outside', [3, 9]);
    const response = await api.post(`/v1/gaps/${gap.id}/skip`, { throughSeq: 8 });
    assert.ok(response.status === 200 || response.status === 422, response.text);
    await inorder.flush();
    assert.equal((await api.append('outside', 4, { seq: 4 })).status, 'stored');
  });

  test('an unknown gap is 404', async () => {
    assertProblem(await api.post('/v1/gaps/999999/skip'), 404, 'not_found');
  });
});
