// Calls that are cut short: by the handler, by a correction, by a cancel or by an erase.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { assertProblem, gate, pathOf, pick, startInorder, startInorderFor, until } from '../support/index.mjs';

const never = () => gate().opened;

describe('pushed turns', { concurrency: true }, async () => {
  const inorder = await startInorder({ settings: { RETRY_DELAYS: 'none' } });
  after(() => inorder.stop());
  const { api, handler } = inorder;

  const json = { 'content-type': 'application/json' };
  const damaged = {
    'malformed JSON': { headers: json, text: '{"reply": oops}' },
    'a body that is cut off': { headers: { ...json, 'content-length': '1000' }, text: '{"reply":"par', cutOff: true },
  };
  for (const [name, answer] of Object.entries(damaged)) {
    test(`a 200 with ${name} is done, with a note`, async () => {
      handler.on(name, () => answer);
      await api.append(name);
      const [turn] = await inorder.listed(pathOf(name, '/turns'), {}, ({ status }) => status !== 'running');
      assert.equal(turn.status, 'done');
      assert.match(turn.lastError, /reply/i);
    });
  }

  async function hangOnFirst(id) {
    handler.on(id, ({ messages }) => (messages[0].seq === 1 ? never() : {}));
    await api.append(id, 'first');
    return until(() => handler.callsFor(id)[0]);
  }

  test('an erase aborts the call, and a heartbeat is not told that it may still win', async () => {
    const call = await hangOnFirst('erased');
    await api.delete(pathOf('erased'));
    const { body } = await api.post(`/v1/turns/${call.turn.id}/heartbeat`, { token: call.turn.token });
    assert.equal(body.status, 409);
    assert.doesNotMatch(body.detail, /may still|can still/);
    await until(() => call.aborted, { timeoutMs: 20_000 });
  });

  test('a cancel aborts the call, keeps the history, and the next turn is told', async () => {
    const call = await hangOnFirst('cancelled');
    await api.append('cancelled', 'second');
    assert.deepEqual(await api.act(pathOf('cancelled', '/cancel')), { turnId: call.turn.id, dropped: 0 });
    await until(() => call.aborted);
    await inorder.reaches('cancelled', { appliedSeq: 2 });

    assert.deepEqual(pick(handler.turns('cancelled')[1].skipped[0], 'fromSeq', 'toSeq'), { fromSeq: 1, toSeq: 1 });
    assert.deepEqual(pick(await api.read(`/v1/turns/${call.turn.id}`), 'status', 'dismissed'), {
      status: 'failed',
      dismissed: true,
    });
    assert.equal((await api.list(pathOf('cancelled', '/messages')))[0].body, 'first');
  });

  test('a cancel with dropBacklog gives up what is waiting too', async () => {
    await hangOnFirst('dropped');
    await api.append('dropped', 'second');
    assert.equal((await api.act(pathOf('dropped', '/cancel'), { dropBacklog: true })).dropped, 1);
    await api.append('dropped', 'third');
    await inorder.reaches('dropped', { appliedSeq: 3 });
    assert.deepEqual(handler.bodies('dropped'), ['first', 'third']);
  });
});

describe('ON_NEW_MESSAGE=restart', { concurrency: true }, async () => {
  const inorder = await startInorder({
    settings: { ON_NEW_MESSAGE: 'restart', TURN_WINDOW: '1h', TURN_MAX_MESSAGES: '3' },
  });
  after(() => inorder.stop());
  const { api, handler } = inorder;
  const finish = (action, { id, token }, reply) => api.post(`/v1/turns/${id}/${action}`, { token, reply });

  const ways = {
    HTTP: (conversationId, body) => api.append(conversationId, body),
    'the queue': (conversationId, body, seq) => inorder.queue.send({ conversationId, body, seq }),
  };
  for (const [id, send] of Object.entries(ways)) {
    test(`a correction over ${id} aborts the answer in progress, and one turn answers both`, async () => {
      handler.on(id, ({ messages }) => (messages.length === 1 ? never() : { json: { reply: 'Tuesday it is' } }));
      await send(id, 'Monday', 1);
      const stale = await until(() => handler.callsFor(id)[0]);
      await send(id, 'no, Tuesday', 2);
      await until(async () => (await api.conversation(id)).headSeq === 2);
      for (const action of ['commit', 'complete']) {
        assertProblem(await finish(action, stale.turn, 'Monday it is'), 409, 'turn_settled');
      }
      await until(() => stale.aborted);
      await inorder.reaches(id, { appliedSeq: 2 });

      const [, fresh] = handler.turns(id);
      assert.notEqual(fresh.id, stale.turn.id);
      assert.deepEqual([fresh.attempt, handler.seqsByTurn(id)], [1, [[1], [1, 2]]]);
      assert.deepEqual(
        (await api.list(pathOf(id, '/turns'))).map(({ reply }) => reply),
        ['Tuesday it is'],
      );
    });
  }

  test('a turn that has committed, or is full, is left to finish', async () => {
    const running = gate();
    for (const id of ['committed', 'full']) handler.on(id, () => running.opened);
    await api.appendAll(['committed', 'full', 'full', 'full'].map((conversationId) => ({ conversationId })));
    await until(() => handler.turns('committed').length + handler.turns('full').length === 2);
    assert.equal((await finish('commit', handler.turns('committed')[0], 'sent')).status, 200);
    await api.appendAll([{ conversationId: 'committed' }, { conversationId: 'full' }]);
    running.open();
    await inorder.reaches('committed', { appliedSeq: 2 });
    await inorder.reaches('full', { appliedSeq: 4 });
    assert.deepEqual(handler.seqsByTurn('committed'), [[1], [2]]);
    assert.deepEqual(handler.seqsByTurn('full'), [[1, 2, 3], [4]]);
  });

  test('somebody who keeps talking still gets an answer, once TURN_WINDOW is over', async (t) => {
    const own = await startInorderFor(t, {
      settings: { ON_NEW_MESSAGE: 'restart', TURN_WINDOW: '1s', TURN_MAX_MESSAGES: '10000' },
    });
    // No answer is given before the next message has come.
    own.handler.respond = async () => {
      await own.api.append('c').catch(() => {});
    };
    await own.api.append('c');
    const [answered] = await own.listed(pathOf('c', '/turns'), {}, ({ status }) => status === 'done');
    assert.ok(answered.fromSeq === 1 && answered.toSeq < 10_000);
  });

  test('a pull worker learns of it at its next heartbeat', async (t) => {
    const pulled = await startInorderFor(t, { delivery: 'pull', settings: { ON_NEW_MESSAGE: 'restart' } });
    const claim = async () => (await pulled.api.act('/v1/turns/claim', { waitMs: 25_000 })).turns[0];
    await pulled.api.append('c', 'Monday');
    const { id, token } = await claim();
    await pulled.api.append('c', 'no, Tuesday');
    assert.equal((await pulled.api.post(`/v1/turns/${id}/heartbeat`, { token })).status, 409);
    assert.equal((await claim()).messages.length, 2);
  });
});
