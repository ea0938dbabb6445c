import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { assertProblem, gate, pathOf, pick, range, startInorder, TIME, until } from '../support/index.mjs';

for (const delivery of ['webhook', 'binding']) {
  describe(`push to a ${delivery}`, async () => {
    // Neither the sweep nor a retry comes within a test.
    const inorder = await startInorder({ delivery, settings: { SWEEP_INTERVAL: '1h', RETRY_DELAYS: '1h' } });
    after(() => inorder.stop());
    const { api, handler } = inorder;
    const transcript = (id) => api.list(pathOf(id, '/turns'));

    test('a turn is posted, signed, with its id as webhook-id', async () => {
      await api.append('shape', { text: 'hi' });
      await inorder.reaches('shape', { appliedSeq: 1 });

      const [{ payload, turn, headers, path }] = handler.callsFor('shape');
      assert.equal(path, delivery === 'binding' ? '/binding' : '/');
      assert.equal(payload.type, 'turn');
      assert.equal(headers['webhook-id'], turn.id);
      assert.match(headers['content-type'], /^application\/json/);
      for (const time of [payload.timestamp, turn.leaseExpiresAt, turn.messages[0].receivedAt])
        assert.match(time, TIME);
      assert.match(turn.token, /^\S{16,}$/);
      assert.deepEqual(pick(turn, 'conversationId', 'attempt', 'replay', 'skipped', 'history', 'reply'), {
        conversationId: 'shape',
        attempt: 1,
        replay: false,
        skipped: [],
        history: [],
        reply: undefined,
      });
      assert.deepEqual(pick(turn.messages[0], 'seq', 'body'), { seq: 1, body: { text: 'hi' } });
    });

    const completions = [
      ['200 with a reply', { json: { reply: { text: 'ok' } } }, { text: 'ok' }],
      ['204', { status: 204 }, null],
      ['202 with plain text', { status: 202, text: 'thanks' }, null],
      ['JSON that is not an object', { json: [1] }, null],
      ['deferred: false', { json: { deferred: false, reply: 'now' } }, 'now'],
    ];
    for (const [name, answer, reply] of completions) {
      test(`${name} completes the turn`, async () => {
        handler.on(name, () => answer);
        await api.append(name, 'x');
        await inorder.reaches(name, { appliedSeq: 1 });
        const turns = (await transcript(name)).map((turn) => pick(turn, 'status', 'attempt', 'reply'));
        assert.deepEqual(turns, [{ status: 'done', attempt: 1, reply }]);
      });
    }

    const failures = [
      ['500', { status: 500, text: 'model overloaded' }, /500/],
      ['404', { status: 404 }, /404/],
      ['a redirect', { status: 307, headers: { location: handler.url } }, /307|redirect/],
      ['a dropped connection', { hangUp: true }, /\w/],
    ];
    for (const [name, answer, error] of failures) {
      test(`${name} fails the attempt, and the error is kept`, async () => {
        handler.on(name, () => answer);
        await api.append(name, 'x');
        await inorder.reaches(name, { state: 'retrying', appliedSeq: 0 });
        assert.match((await transcript(name))[0].lastError, error);
        assert.equal(handler.turns(name).length, 1);
      });
    }

    test("the answer's Retry-After header sets the next attempt", async () => {
      handler.on('busy', () => ({ status: 429, headers: { 'retry-after': '7200' } }));
      await api.append('busy', 'x');
      await inorder.reaches('busy', { state: 'retrying' });
      const [{ nextAttemptAt }] = await transcript('busy');
      assert.equal(Math.round((Date.parse(nextAttemptAt) - Date.now()) / 3_600_000), 2);
    });

    test('the cursor moves on completion, and a slow turn holds up only its conversation', async () => {
      const image = gate();
      handler.on('slow', () => image.opened);
      await api.append('slow', 'draw a cat');
      await until(() => handler.turns('slow').length === 1);
      await api.append('slow', 'a big one');

      await api.append('quick', 'Yes');
      await inorder.reaches('quick', { appliedSeq: 1 });
      assert.deepEqual(pick(await api.conversation('slow'), 'state', 'appliedSeq', 'backlog'), {
        state: 'running',
        appliedSeq: 0,
        backlog: 2,
      });
      const messages = await api.list(pathOf('slow', '/messages'));
      assert.deepEqual(
        messages.map(({ status }) => status),
        ['running', 'waiting'],
      );
      assert.deepEqual(handler.seqs('slow'), [1]);

      image.open();
      await inorder.reaches('slow', { appliedSeq: 2 });
    });

    test('a deferred turn stays leased until it is completed over the API', async () => {
      handler.on('deferred', ({ messages }) => ({ json: { deferred: messages[0].seq === 1 } }));
      await api.append('deferred', 'a');
      const { id, token } = await until(() => handler.turns('deferred')[0]);
      await api.append('deferred', 'b');
      await inorder.flush();
      assert.deepEqual(handler.seqs('deferred'), [1]);

      await api.act(`/v1/turns/${id}/complete`, { token, reply: 'later' });
      await inorder.reaches('deferred', { appliedSeq: 2 });
      assert.equal((await transcript('deferred'))[0].reply, 'later');
    });

    test('a handler may commit during its call, and the committed reply stands', async () => {
      handler.on('commits', async ({ id, token }) => {
        await api.act(`/v1/turns/${id}/commit`, { token, reply: 'sent' });
        return { json: { reply: 'afterthought' } };
      });
      await api.append('commits', 'x');
      await inorder.reaches('commits', { appliedSeq: 1 });
      assert.equal((await transcript('commits'))[0].reply, 'sent');
    });

    test('turns cannot be claimed', async () => {
      assertProblem(await api.post('/v1/turns/claim', {}), 409, 'push_mode');
    });

    if (delivery === 'webhook') {
      test('a 200 whose body is cut off is done, with a note', async () => {
        const headers = { 'content-type': 'application/json', 'content-length': '1000' };
        handler.on('cut', () => ({ headers, text: '{"reply":"par', cutOff: true }));
        await api.append('cut');
        await inorder.reaches('cut', { appliedSeq: 1 });
        assert.match((await transcript('cut'))[0].lastError, /reply/i);
      });

      test('a cancel aborts the call, keeps the history, and the next turn is told', async () => {
        handler.on('cancelled', ({ messages }) => (messages[0].seq === 1 ? gate().opened : {}));
        await api.append('cancelled', 'first');
        const call = await until(() => handler.callsFor('cancelled')[0]);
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

      test('200 messages, each appended just before the handler returns, get turns without the sweep', async () => {
        const appends = [];
        handler.on('chain', async ({ messages: [{ seq }] }) => {
          if (seq > 200) return;
          appends.push(api.append('chain', seq));
          // Half land before the answer, and half race with the release.
          if (seq % 2) await appends.at(-1);
        });
        await api.append('chain', 0);
        await until(() => handler.turns('chain').length === 201, { timeoutMs: 120_000 });
        await Promise.all(appends);
        assert.deepEqual(handler.seqs('chain'), range(1, 201));
      });
    }
  });
}
