// Several databases make one installation, and each conversation lives in one of them for good.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import {
  assertProblem,
  databaseBindings,
  numbered,
  range,
  startInorder,
  startInorderFor,
  tally,
  until,
} from '../support/index.mjs';

const FOUR = databaseBindings(4);
const oneEach = (ids, fields) => ids.map((conversationId) => ({ conversationId, ...fields }));
const idsOf = (items) => items.map(({ conversationId }) => conversationId);

/** The binding that holds each conversation whose id starts with `prefix`. It fails if one has two homes. */
async function homesOf(inorder, prefix) {
  const homes = {};
  for (const binding of FOUR) {
    for (const { id } of await inorder.sqlOn(
      binding,
      'SELECT id FROM inorder_conversations WHERE id GLOB ?',
      `${prefix}*`,
    )) {
      assert.equal(homes[id], undefined, `${id} is in ${homes[id]} and in ${binding}`);
      homes[id] = binding;
    }
  }
  return homes;
}

describe('four databases', async () => {
  const inorder = await startInorder({
    databases: 4,
    settings: {
      INORDER_DATABASES: FOUR.join(),
      INORDER_STREAMS: { failing: { retryDelays: 'none' } },
    },
  });
  after(() => inorder.stop());
  const { api, handler, queue } = inorder;

  test('new conversations are spread evenly, delivered in order, listed as one and summed', async () => {
    const ids = numbered('even-', 200);
    await queue.send(oneEach(ids, { seq: 2 }));
    await api.appendAll(oneEach(ids, { seq: 1 }));
    await until(() => ids.every((id) => handler.seqs(id).length === 2));

    for (const id of ids) assert.deepEqual(handler.seqs(id), [1, 2]);
    const shares = tally(Object.values(await homesOf(inorder, 'even-')));
    for (const binding of FOUR) assert.ok(shares[binding] >= 30, JSON.stringify(shares));
    assert.deepEqual(idsOf(await api.list('/v1/conversations', { prefix: 'even-', limit: 30 })), ids.toSorted());
    await until(async () => (await api.read('/v1/stats')).totals.applied >= 400);
    const { databases } = await api.read('/v1/stats');
    assert.deepEqual(
      databases.map(({ binding, healthy, bytes }) => [binding, healthy, bytes > 0]),
      FOUR.map((binding) => [binding, true, true]),
    );
  });

  test('one call retries the failed turns of all, and one acknowledges their alerts', async () => {
    const ids = numbered('failing:', 16);
    for (const id of ids) handler.on(id, () => ({ status: handler.turns(id).length === 1 ? 500 : 200 }));
    await api.appendAll(oneEach(ids));
    await until(async () => (await api.list('/v1/turns', { status: 'failed', limit: 5 })).length === 16);
    const alerts = await api.list('/v1/alerts', { kind: 'turn_failed', limit: 5 });
    assert.equal(new Set(alerts.map(({ id }) => id)).size, 16);
    const times = alerts.map(({ raisedAt }) => raisedAt);
    assert.deepEqual(times, times.toSorted().reverse());

    assert.equal((await api.act('/v1/alerts/ack', { stream: 'failing' })).count, 16);
    assert.equal((await api.act('/v1/turns/retry', { status: 'failed' })).count, 16);
    for (const id of ids) await inorder.reaches(id, { appliedSeq: 1 });
  });
});

test('a list with a repeated or unbound name is refused by name, and nothing is misplaced', async (t) => {
  const inorder = await startInorderFor(t, {
    databases: 4,
    settings: { INORDER_DATABASES: 'DB,DB_1,DB_2', LEASE: '2s' },
  });
  const { api } = inorder;
  const ids = numbered('c', 12);
  await api.appendAll(oneEach(ids));
  const homes = await homesOf(inorder, 'c');

  const lists = {
    'DB,DB_1,DB_2,DB_1': /DB_1/,
    'DB,DB_1,DB_2,DB_9': /DB_9/,
  };
  for (const [INORDER_DATABASES, name] of Object.entries(lists)) {
    await inorder.restart({ INORDER_DATABASES });
    await Promise.all(ids.map((conversationId) => api.post('/v1/messages', { conversationId })));
    assert.match(assertProblem(await api.get('/healthz'), 503, 'misconfigured').detail, name, INORDER_DATABASES);
    assert.deepEqual(await homesOf(inorder, 'c'), homes, INORDER_DATABASES);
  }

  await inorder.restart({ INORDER_DATABASES: 'DB,DB_1,DB_2' });
  await inorder.drained();
  for (const id of ids) {
    const { headSeq } = await api.conversation(id);
    assert.deepEqual([...new Set(inorder.handler.seqs(id))], range(1, headSeq));
  }
});
