import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { pathOf, pick, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({
  settings: { TURN_MAX_MESSAGES: '1', RETRY_DELAYS: '50ms,300ms', HISTORY_TURNS: '5', SWEEP_INTERVAL: '1h' },
});
after(() => inorder.stop());
const { api, handler } = inorder;

const appendEach = (conversationId, bodies) => api.appendAll(bodies.map((body) => ({ conversationId, body })));
const transcript = (id) => api.list(pathOf(id, '/turns'));
const failOn = (id, poison) =>
  handler.on(id, ({ messages }) => (messages[0].body === poison ? { status: 500, text: 'cannot parse' } : {}));
const alertsOf = (id) => inorder.listed('/v1/alerts', {}, ({ conversationId }) => conversationId === id);

describe('ON_FAILURE=block', { concurrency: true }, () => {
  test('when A fails twice the calls are A, A, A, B, C, each retry after its wait', async () => {
    handler.on('ladder', ({ attempt, messages }) => ({ status: messages[0].body === 'A' && attempt < 3 ? 500 : 200 }));
    await appendEach('ladder', ['A', 'B', 'C']);
    await inorder.reaches('ladder', { appliedSeq: 3 });

    assert.deepEqual(handler.bodies('ladder'), ['A', 'A', 'A', 'B', 'C']);
    assert.deepEqual(
      handler.turns('ladder').map(({ attempt }) => attempt),
      [1, 2, 3, 1, 1],
    );
    const [first, second, third] = handler.callsFor('ladder');
    assert.ok(second.startedAt - first.endedAt >= 50);
    assert.ok(third.startedAt - second.endedAt >= 300);
  });

  test('after 429 with Retry-After: 3, Y1 goes at once, X1 after 3 s and X2 after X1', async () => {
    handler.on('X', () => (handler.turns('X').length === 1 ? { status: 429, headers: { 'retry-after': '3' } } : {}));
    await api.append('X', 'X1');
    await until(() => handler.callsFor('X')[0]?.endedAt);
    await api.appendAll([
      { conversationId: 'X', body: 'X2' },
      { conversationId: 'Y', body: 'Y1' },
    ]);
    await inorder.reaches('X', { appliedSeq: 2 });

    const calls = handler.calls.filter(({ turn }) => ['X', 'Y'].includes(turn.conversationId));
    assert.deepEqual(
      calls.map(({ turn }) => turn.messages[0].body),
      ['X1', 'Y1', 'X1', 'X2'],
    );
    assert.ok(calls[2].startedAt - calls[0].endedAt >= 3000);
  });

  const HOUR_MS = 3_600_000;
  const waits = [
    ['a date', () => new Date(Date.now() + 2 * HOUR_MS).toUTCString(), 2 * HOUR_MS],
    ['more than a day', () => '999999999999', 24 * HOUR_MS],
  ];
  for (const [name, header, waitMs] of waits) {
    test(`a Retry-After of ${name} waits ${waitMs / HOUR_MS} hours`, async () => {
      handler.on(name, () => ({ status: 503, headers: { 'retry-after': header() } }));
      await api.append(name, 'x');
      await inorder.reaches(name, { state: 'retrying' });
      const [{ nextAttemptAt }] = await transcript(name);
      assert.ok(Math.abs(Date.parse(nextAttemptAt) - Date.now() - waitMs) < 60_000, nextAttemptAt);
    });
  }

  test('an unreadable Retry-After leaves the ladder in force', async () => {
    handler.on('soon', ({ attempt }) => (attempt === 1 ? { status: 503, headers: { 'retry-after': 'soon' } } : {}));
    await api.append('soon', 'x');
    await inorder.reaches('soon', { appliedSeq: 1 });
    assert.deepEqual(handler.seqs('soon'), [1, 1]);
  });

  test('when 2 always fails, 3 waits and an alert names 2', async () => {
    failOn('blocked', 'two');
    await appendEach('blocked', ['one', 'two', 'three']);
    await inorder.reaches('blocked', { state: 'failed', appliedSeq: 1, backlog: 2, blockingSeq: 2 });
    await inorder.flush();
    assert.deepEqual(handler.seqs('blocked'), [1, 2, 2, 2]);

    const alerts = await alertsOf('blocked');
    assert.deepEqual(
      alerts.map(({ kind }) => kind),
      ['turn_failed'],
    );
    assert.match(alerts[0].text, /\b2\b/);
    const [, failed] = await transcript('blocked');
    assert.deepEqual(pick(failed, 'status', 'attempt', 'fromSeq'), { status: 'failed', attempt: 3, fromSeq: 2 });
    assert.match(failed.lastError, /500/);
    const messages = await api.list(pathOf('blocked', '/messages'));
    assert.deepEqual(
      messages.map(({ status }) => status),
      ['applied', 'failed', 'waiting'],
    );
  });
});

describe('ON_FAILURE=skip', () => {
  before(() => inorder.restart({ ON_FAILURE: 'skip' }));

  test('when 2 always fails, 3 runs and is told of 2', async () => {
    failOn('skipping', 'two');
    await appendEach('skipping', ['one', 'two', 'three']);
    await inorder.reaches('skipping', { appliedSeq: 3, state: 'idle' });

    assert.deepEqual(handler.seqs('skipping'), [1, 2, 2, 2, 3]);
    assert.deepEqual(handler.turns('skipping').at(-1).skipped, [{ fromSeq: 2, toSeq: 2, reason: 'failed' }]);
    assert.deepEqual(
      (await transcript('skipping')).map(({ status }) => status),
      ['done', 'failed', 'done'],
    );
    assert.deepEqual(
      (await alertsOf('skipping')).map(({ kind }) => kind),
      ['turn_failed'],
    );
  });

  test('skips add up until a turn is applied', async () => {
    failOn('twice', 'bad');
    await appendEach('twice', ['bad', 'bad', 'good', 'good']);
    await inorder.reaches('twice', { appliedSeq: 4 });
    const [third, fourth] = handler.turns('twice').slice(-2);
    assert.deepEqual([third.skipped[0].fromSeq, third.skipped.at(-1).toSeq], [1, 2]);
    assert.deepEqual(fourth.skipped, []);
  });
});
