import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertProblem, gate, pathOf, pick, range, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({ settings: { LEASE: '2s', SWEEP_INTERVAL: '1s', RETRY_DELAYS: '10ms,10ms' } });
after(() => inorder.stop());
const { api, handler } = inorder;
const transcript = (id) => api.list(pathOf(id, '/turns'));
const never = gate().opened;

describe('LEASE=2s', { concurrency: true }, () => {
  test('a 6 s call is one attempt, and a message that comes at 3 s does not overlap it', async () => {
    handler.on('long', async ({ messages }) => {
      if (messages[0].seq > 1) return;
      await sleep(3000);
      await api.append('long', 'second');
      await sleep(3000);
    });
    await api.append('long', 'first');
    await inorder.reaches('long', { appliedSeq: 2 });

    const [first, second] = handler.callsFor('long');
    assert.deepEqual(handler.seqsByTurn('long'), [[1], [2]]);
    assert.ok(second.startedAt >= first.endedAt);
  });

  test('a deferred turn outlives LEASE without a heartbeat', async () => {
    handler.on('deferred', () => ({ json: { deferred: true } }));
    await api.append('deferred', 'x');
    const { id, token, leaseExpiresAt } = await until(() => handler.turns('deferred')[0]);
    await until(() => Date.now() > Date.parse(leaseExpiresAt) + 2000);
    await inorder.flush();
    assert.equal(handler.turns('deferred').length, 1);
    await api.act(`/v1/turns/${id}/complete`, { token });
    await inorder.reaches('deferred', { appliedSeq: 1 });
  });
});

describe('a crash', () => {
  test('20 turns in flight all finish after a restart, with no request to prompt them', async () => {
    const ids = range(1, 20).map((n) => `crash-${n}`);
    for (const id of ids) handler.on(id, ({ attempt }) => (attempt === 1 ? never : {}));
    await api.appendAll(ids.map((conversationId) => ({ conversationId })));
    await until(() => ids.every((id) => handler.turns(id).length === 1));

    await inorder.restart();
    await until(() => ids.every((id) => handler.turns(id).length === 2));
    for (const id of ids) {
      const [first, second] = handler.turns(id);
      assert.deepEqual(pick(second, 'id', 'attempt'), { id: first.id, attempt: 2 });
      await inorder.reaches(id, { appliedSeq: 1, state: 'idle' });
    }
  });
});

describe('TURN_TIMEOUT=1s', { concurrency: true }, () => {
  before(() => inorder.restart({ TURN_TIMEOUT: '1s', LEASE: '1s', RETRY_DELAYS: '10ms,10ms,10ms,10ms' }));

  test('a call that hangs fails at the ceiling, and the turn is tried again', async () => {
    handler.on('hangs', ({ attempt }) => (attempt === 1 ? never : { json: { reply: 'second try' } }));
    await api.append('hangs', 'x');
    await inorder.reaches('hangs', { appliedSeq: 1 });
    assert.deepEqual(
      (await transcript('hangs')).map(({ reply }) => reply),
      ['second try'],
    );
  });

  test('a deferred turn that nobody finishes is tried again', async () => {
    handler.on('forgotten', ({ attempt }) => ({ json: { deferred: attempt === 1 } }));
    await api.append('forgotten', 'x');
    await inorder.reaches('forgotten', { appliedSeq: 1 });
    const [{ id, token }] = handler.turns('forgotten');
    assertProblem(await api.post(`/v1/turns/${id}/complete`, { token }), 409, 'turn_settled');
  });

  test('a handler that never answers ends as a failed turn', async () => {
    handler.on('mute', () => never);
    await api.append('mute', 'x');
    await inorder.reaches('mute', { state: 'failed', appliedSeq: 0 });
    const [turn] = await transcript('mute');
    assert.equal(turn.attempt, 5);
    assert.match(turn.lastError, /time|lease/i);
  });
});
