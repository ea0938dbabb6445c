import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import {
  assertProblem,
  pathOf,
  pick,
  range,
  startInorder,
  startInorderFor,
  TIME,
  TOKENS,
  tally,
  until,
} from '../support/index.mjs';

const inorder = await startInorder({ probe: true, settings: { CANARY_INTERVAL: '0', SWEEP_INTERVAL: '1h' } });
after(() => inorder.stop());
const { api, handler, probe } = inorder;

const post = (conversationId, body, fields) => api.post('/v1/messages', { conversationId, body, ...fields });
const storedBodies = async (id) => (await api.list(pathOf(id, '/messages'))).map(({ body }) => body);
const seqsOf = (items) => items.map(({ seq }) => seq);

/** A conflict's detail is for an application's own user: a sentence with no field names in it. */
function assertShowable(response, code) {
  const problem = assertProblem(response, 409, code);
  assert.match(problem.detail, /^[A-Z].*\.$/);
  assert.doesNotMatch(problem.detail, /[a-z][A-Z]|[_`]|\bseq\b|\/v1/);
  return problem;
}

describe('optimistic', () => {
  const exchange = (conversationId, tab, head) => [
    { conversationId, body: `question ${tab}`, expectedSeq: head },
    { conversationId, body: `answer ${tab}` },
  ];

  test('of 50 racing writers exactly one wins, and conflictRate says so', async (t) => {
    const { api } = await startInorderFor(t);
    assert.equal((await api.read('/v1/stats')).conflictRate, 0);
    const answers = await Promise.all(
      range(1, 50).map((tab) => api.post('/v1/messages/batch', exchange('tabs', tab, 0))),
    );
    assert.deepEqual(tally(answers.map(({ status }) => status)), { 200: 1, 409: 49 });
    const winner = answers.findIndex(({ status }) => status === 200) + 1;
    const stored = await api.list(pathOf('tabs', '/messages'));
    assert.deepEqual(
      stored.map(({ body }) => body),
      [`question ${winner}`, `answer ${winner}`],
    );
    await until(async () => (await api.read('/v1/stats')).conflictRate === 49 / 50);
  });

  test('the loser is told the head and what it missed, and can then go on', async () => {
    for (const body of ['a', 'b', 'c']) await api.append('missed', body);
    const problem = assertShowable(await post('missed', 'mine', { expectedSeq: 1 }), 'conversation_changed');
    assert.equal(problem.headSeq, 3);
    assert.deepEqual(
      problem.missed.map(({ seq, body }) => [seq, body]),
      [
        [2, 'b'],
        [3, 'c'],
      ],
    );
    assert.equal((await api.append('missed', 'mine', { expectedSeq: 3 })).seq, 4);
  });

  test('a producer token learns the head but no bodies', async () => {
    await api.append('private', 'secret');
    const response = await api.as(TOKENS.producer).post('/v1/messages', { conversationId: 'private', expectedSeq: 0 });
    assert.equal(assertProblem(response, 409, 'conversation_changed').headSeq, 1);
    assert.doesNotMatch(response.text, /secret/);
  });

  test('missed holds up to 100 messages', async () => {
    await api.appendAll(range(1, 101).map(() => ({ conversationId: 'long-gone' })));
    const { body } = await post('long-gone', 'x', { expectedSeq: 0 });
    assert.deepEqual([body.headSeq, seqsOf(body.missed)], [101, range(1, 100)]);
  });

  test('an expectedSeq above the head loses too', async () => {
    assert.equal(assertProblem(await post('unborn', 'x', { expectedSeq: 5 }), 409, 'conversation_changed').headSeq, 0);
    assert.equal(await api.conversation('unborn'), undefined);
  });

  test('in a batch it is checked at its place', async () => {
    const batch = (heads) => heads.map((expectedSeq) => ({ conversationId: 'place', expectedSeq }));
    const refused = await api.post('/v1/messages/batch', batch([0, 0]));
    assert.equal(assertProblem(refused, 409, 'conversation_changed').index, 1);
    assert.deepEqual(seqsOf(await api.appendAll(batch([0, 1]))), [1, 2]);
  });

  test('a retried batch is a duplicate before it is a conflict, and lands once', async () => {
    const send = () =>
      api.post('/v1/messages/batch', exchange('retried', 1, 0), { headers: { 'idempotency-key': 'k' } });
    const answers = await Promise.all(range(1, 10).map(send));
    const outcomes = answers.map(({ body }) => body.results.map(({ seq, status }) => `${seq} ${status}`).join(', '));
    assert.deepEqual(tally(outcomes), { '1 stored, 2 stored': 1, '1 duplicate, 2 duplicate': 9 });
    assert.deepEqual(await storedBodies('retried'), ['question 1', 'answer 1']);
  });
});

describe('lock', () => {
  const lock = (id, body, action = '') => api.post(pathOf(id, `/lock${action}`), body);

  test('of 20 racing callers one gets the lock, for 15 s by default', async () => {
    const answers = await Promise.all(range(1, 20).map(() => lock('contended')));
    assert.deepEqual(tally(answers.map(({ status }) => status)), { 200: 1, 409: 19 });
    const { body } = answers.find(({ status }) => status === 200);
    assert.match(body.expiresAt, TIME);
    assert.ok(Date.parse(body.expiresAt) <= Date.now() + 15_000);
    assert.equal(body.headSeq, 0);
  });

  test('only the holder appends, renews and releases', async () => {
    await api.append('held', 'before');
    const { token, headSeq } = (await lock('held', { leaseMs: 60_000 })).body;
    assert.equal(headSeq, 1);
    for (const refused of [await lock('held'), await post('held', 'no token')]) {
      assertShowable(refused, 'conversation_locked');
      assert.ok(refused.headers['retry-after'] >= 1 && refused.headers['retry-after'] <= 60);
    }
    assert.equal((await post('held', 'guess', { lockToken: 'guess' })).status, 409);
    for (const action of ['/heartbeat', '/release'])
      assertProblem(await lock('held', { token: 'guess' }, action), 409, 'lock_lost');

    await api.append('held', 'holder', { lockToken: token });
    await api.act(pathOf('held', '/lock/release'), { token });
    assertProblem(await post('held', 'released', { lockToken: token }), 409, 'lock_lost');
    await api.append('held', 'after');
    assert.deepEqual(await storedBodies('held'), ['before', 'holder', 'after']);
  });

  test('a lapsed holder can neither write nor release, so no third writer gets in', async () => {
    const lapsed = (await lock('overrun', { leaseMs: 100 })).body;
    await until(() => Date.now() > Date.parse(lapsed.expiresAt));
    const write = () => post('overrun', 'too late', { lockToken: lapsed.token });
    assertShowable(await write(), 'lock_lost');
    assertShowable(await lock('overrun', { token: lapsed.token }, '/heartbeat'), 'lock_lost');

    const second = (await lock('overrun', { leaseMs: 60_000 })).body;
    assertProblem(await write(), 409, 'lock_lost');
    assertShowable(await lock('overrun', { token: lapsed.token }, '/release'), 'lock_lost');
    assertProblem(await lock('overrun'), 409, 'conversation_locked');
    await api.append('overrun', 'second', { lockToken: second.token });
    assert.deepEqual(await storedBodies('overrun'), ['second']);
  });

  test('a heartbeat extends the lock, but nothing extends it past TURN_TIMEOUT', async () => {
    const short = (await lock('renewed', { leaseMs: 60_000 })).body;
    const locked = Date.now();
    await until(() => Date.now() > locked + 5);
    assert.ok((await lock('renewed', { token: short.token }, '/heartbeat')).body.expiresAt > short.expiresAt);

    const long = (await lock('capped', { leaseMs: 600_000 })).body;
    const capped = Date.now();
    await until(() => Date.now() > capped + 5);
    assert.equal((await lock('capped', { token: long.token }, '/heartbeat')).body.expiresAt, long.expiresAt);
  });

  test('a lock holds up appends and not turns, and a retry is a duplicate even so', async () => {
    await api.append('turns', 'a', { idempotencyKey: 'k' });
    const { token } = (await lock('turns', { leaseMs: 60_000 })).body;
    await api.append('turns', 'b', { lockToken: token });
    await inorder.reaches('turns', { appliedSeq: 2 });
    assert.equal((await api.append('turns', 'a', { idempotencyKey: 'k' })).status, 'duplicate');
  });

  test('locking a new conversation leaves its first message to decide that it is a plain log', async () => {
    const { token } = (await lock('undecided', { leaseMs: 60_000 })).body;
    await api.append('undecided', 'a', { lockToken: token, deliver: false });
    await inorder.flush();
    assert.deepEqual(handler.turns('undecided'), []);
  });
});

describe('branch', () => {
  const pathTo = async (id, leaf, query) => seqsOf(await api.list(pathOf(id, '/messages'), { leaf, ...query }));
  const leaves = async (id) => seqsOf(await api.list(pathOf(id, '/leaves'))).sort((a, b) => a - b);

  test('two racing writers both keep their branch', async () => {
    await api.append('fork', 'root');
    const extend = (tab) =>
      api.appendAll([
        { conversationId: 'fork', body: `question ${tab}`, parentSeq: 1 },
        { conversationId: 'fork', body: `answer ${tab}` },
      ]);
    await Promise.all([extend('A'), extend('B')]);
    await api.append('fork', 'new root', { parentSeq: 0 });

    assert.deepEqual(await leaves('fork'), [3, 5, 6]);
    assert.deepEqual(
      [await pathTo('fork', 3), await pathTo('fork', 5), await pathTo('fork', 6)],
      [[1, 2, 3], [1, 4, 5], [6]],
    );
    await inorder.reaches('fork', { appliedSeq: 6 });
    const delivered = handler
      .turns('fork')
      .flatMap(({ messages }) => messages.map(({ seq, parentSeq }) => [seq, parentSeq]));
    assert.deepEqual(delivered, [
      [1, 0],
      [2, 1],
      [3, 2],
      [4, 1],
      [5, 4],
      [6, 0],
    ]);
  });

  test('an unknown parent is refused, and one earlier in the batch is known', async () => {
    const batch = (parentSeq) => [{ conversationId: 'orphan' }, { conversationId: 'orphan', parentSeq }];
    assert.equal(assertProblem(await api.post('/v1/messages/batch', batch(2)), 422, 'unknown_parent').index, 1);
    assert.deepEqual(seqsOf(await api.appendAll(batch(1))), [1, 2]);
    assertProblem(await api.get(pathOf('orphan', '/messages?leaf=9')), 404, 'not_found');
  });

  test('paging through a path costs in proportion to its length', async (t) => {
    // Two interleaved branches: every message extends the one two before it.
    async function rowsToRead(conversationId, count) {
      const envelopes = range(1, count).map((seq) => ({
        conversationId,
        parentSeq: Math.max(seq - 2, 0),
        deliver: false,
      }));
      await api.appendAll(envelopes);
      await inorder.flush();
      await probe.reset();
      assert.deepEqual(
        await pathTo(conversationId, count, { limit: 100 }),
        range(1, count / 2).map((n) => n * 2),
      );
      assert.deepEqual(await leaves(conversationId), [count - 1, count]);
      return (await probe.counts()).rowsRead;
    }
    const [short, long] = [await rowsToRead('short', 400), await rowsToRead('long', 4000)];
    t.diagnostic(`rows read: ${short} for 400 messages and ${long} for 4,000`);
    assert.ok(long < 15 * short);
  });
});

describe('deliver: false', () => {
  test('a plain log makes no turns, and its cursor follows the head', async () => {
    await api.append('log', 'a', { deliver: false });
    await api.append('log', 'b');
    await inorder.flush();
    assert.deepEqual(pick(await api.conversation('log'), 'headSeq', 'appliedSeq', 'backlog', 'state'), {
      headSeq: 2,
      appliedSeq: 2,
      backlog: 0,
      state: 'idle',
    });
    assert.deepEqual(handler.turns('log'), []);
    assert.deepEqual(await storedBodies('log'), ['a', 'b']);
  });

  test('a later envelope that says the opposite is refused', async () => {
    await api.append('quiet', 'a', { deliver: false });
    await api.append('loud', 'a');
    assertProblem(await post('quiet', 'b', { deliver: true }), 409, 'delivery_mismatch');
    assertProblem(await post('loud', 'b', { deliver: false }), 409, 'delivery_mismatch');
  });
});
