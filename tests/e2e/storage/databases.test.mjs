// Several databases make one installation, and each conversation lives in one of them for good.
import assert from 'node:assert/strict';
import { after, afterEach, describe, test } from 'node:test';
import {
  assertProblem,
  databaseBindings,
  gate,
  numbered,
  pathOf,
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
    probe: true,
    databases: 4,
    settings: {
      INORDER_DATABASES: FOUR.join(),
      INORDER_STREAMS: { jobs: { pull: true }, slow: { concurrency: 8 }, failing: { retryDelays: 'none' } },
    },
  });
  after(() => inorder.stop());
  const { api, handler, probe, queue } = inorder;
  afterEach(() => probe.heal());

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

  test('a waiting claim is woken by work in any of them', async () => {
    for (const id of numbered('jobs:', 12)) {
      const claimed = api.act('/v1/turns/claim', { waitMs: 25_000 });
      await api.append(id);
      const [turn] = (await claimed).turns;
      assert.deepEqual([turn.conversationId, turn.attempt], [id, 1]);
      await api.act(`/v1/turns/${turn.id}/complete`, { token: turn.token, reply: id });
      assert.equal((await api.read(pathOf(id, '/reply?seq=1'))).reply, id);
    }
    assert.ok(new Set(Object.values(await homesOf(inorder, 'jobs:'))).size > 1);
  });

  test('concurrency is a total', async () => {
    const ids = numbered('slow:', 60);
    const slow = gate();
    for (const id of ids) handler.on(id, () => slow.opened);
    const calls = () => handler.calls.filter(({ turn }) => turn.stream === 'slow').length;
    await api.appendAll(oneEach(ids));
    await until(() => calls() >= 8);
    await inorder.flush();
    assert.equal(calls(), 8);
    slow.open();
    await until(() => calls() === 60);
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

  test('a batch that spans them is checked whole first', async () => {
    await api.append('checked-taken');
    const batch = [...oneEach(numbered('checked-new-', 20)), { conversationId: 'checked-taken', expectedSeq: 0 }];
    assert.equal(assertProblem(await api.post('/v1/messages/batch', batch), 409, 'conversation_changed').index, 20);
    assert.deepEqual(await homesOf(inorder, 'checked-new-'), {});
  });

  test('if only some of a batch commits, the error says which', async () => {
    const ids = numbered('partial-', 20);
    await probe.inject('d1-fails', { database: 'DB_2', match: 'doomed body' });
    const response = await api.post('/v1/messages/batch', oneEach(ids, { body: 'doomed body' }));
    const { committed } = assertProblem(response, 503, 'unavailable');
    const stored = Object.keys(await homesOf(inorder, 'partial-'));
    assert.ok(stored.length > 0 && stored.length < 20);
    assert.deepEqual(committed.map((index) => ids[index]).sort(), stored.sort());
  });

  test('one that is down holds up only its own conversations, and is named', async () => {
    const ids = numbered('outage-', 20);
    await api.appendAll(oneEach(ids, { seq: 1 }));
    for (const id of ids) await inorder.reaches(id, { appliedSeq: 1 });
    const homes = await homesOf(inorder, 'outage-');
    await probe.inject('d1-fails', { database: 'DB_3' });
    await queue.sendAll(oneEach(ids, { seq: 2 }));

    for (const id of ids.filter((id) => homes[id] !== 'DB_3')) await inorder.reaches(id, { appliedSeq: 2 });
    const { databases } = await api.read('/v1/stats');
    assert.deepEqual(
      databases.map(({ healthy }) => healthy),
      [true, true, true, false],
    );
    await until(async () => /DB_3/.test((await api.get('/healthz')).body.detail));

    await probe.heal();
    for (const id of ids) await inorder.reaches(id, { appliedSeq: 2 });
    assert.deepEqual(await api.list('/v1/rejects'), []);
  });
});

test('growing from one to four leaves old conversations, ids and cursors as they were', async (t) => {
  const inorder = await startInorderFor(t, { databases: 4 });
  const { api, handler } = inorder;
  const [old, added] = [numbered('old-', 40), numbered('young-', 40)];
  await api.appendAll(oneEach(old));
  await inorder.drained();
  const page = await api.read('/v1/conversations?limit=10');

  await inorder.restart({ INORDER_DATABASES: FOUR.join() });
  const receipts = await Promise.all([...old, ...added].map((id) => api.append(id)));
  assert.deepEqual(
    receipts.map(({ seq }) => seq),
    [...Array(40).fill(2), ...Array(40).fill(1)],
  );
  await inorder.drained();
  assert.deepEqual(tally(Object.values(await homesOf(inorder, 'old-'))), { DB: 40 });
  assert.equal(new Set(Object.values(await homesOf(inorder, 'young-'))).size, 4);
  assert.equal((await api.read(`/v1/turns/${handler.turns('old-1')[0].id}`)).status, 'done');
  const rest = await api.list('/v1/conversations', { cursor: page.nextCursor });
  assert.deepEqual(idsOf([...page.items, ...rest]), [...old, ...added].sort());
});

test('a list that is shortened, reordered, repeated or unbound is refused by name, and nothing is misplaced', async (t) => {
  const inorder = await startInorderFor(t, {
    databases: 4,
    settings: { INORDER_DATABASES: 'DB,DB_1,DB_2', LEASE: '2s' },
  });
  const { api } = inorder;
  const ids = numbered('c', 12);
  await api.appendAll(oneEach(ids));
  const homes = await homesOf(inorder, 'c');

  const lists = {
    'DB,DB_1': /DB_2/,
    'DB,DB_2,DB_1': /DB_[12]/,
    'DB,DB_1,DB_2,DB_1': /DB_1/,
    'DB,DB_1,DB_2,DB_9': /DB_9/,
    DB: /DB_1/,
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
