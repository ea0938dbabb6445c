import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { gate, pathOf, pick, range, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({
  settings: { TURN_MAX_MESSAGES: '10', HISTORY_TURNS: '2', RETRY_DELAYS: '10ms', SWEEP_INTERVAL: '1h' },
});
after(() => inorder.stop());
const { api, handler } = inorder;

const appendMany = (conversationId, count) => api.appendAll(range(1, count).map((body) => ({ conversationId, body })));
const arrivals = (turn) => turn.messages.map(({ receivedAt }) => Date.parse(receivedAt));

describe('turns and their history', () => {
  test('eight texts sent during a turn get one turn, with the previous reply in view', async () => {
    const thinking = gate();
    handler.on('burst', async ({ messages }) => {
      await thinking.opened;
      return { json: { reply: `read ${messages.length}` } };
    });
    await api.append('burst', 'first');
    await until(() => handler.turns('burst').length === 1);
    for (const n of range(1, 8)) await api.append('burst', n);
    thinking.open();
    await inorder.reaches('burst', { appliedSeq: 9 });

    assert.deepEqual(handler.seqsByTurn('burst'), [[1], range(2, 9)]);
    const [first, second] = handler.turns('burst');
    assert.deepEqual(
      second.history.map((turn) => pick(turn, 'id', 'messages', 'reply')),
      [{ id: first.id, messages: first.messages, reply: 'read 1' }],
    );
    const transcript = await api.list(pathOf('burst', '/turns'));
    assert.deepEqual(
      transcript.map((turn) => pick(turn, 'id', 'fromSeq', 'toSeq', 'status', 'reply')),
      [
        { id: first.id, fromSeq: 1, toSeq: 1, status: 'done', reply: 'read 1' },
        { id: second.id, fromSeq: 2, toSeq: 9, status: 'done', reply: 'read 8' },
      ],
    );
  });

  test('a turn takes TURN_MAX_MESSAGES at most, and history is the last HISTORY_TURNS, oldest first', async () => {
    handler.on('full', ({ messages }) => ({ json: { reply: messages[0].seq } }));
    await appendMany('full', 35);
    await inorder.reaches('full', { appliedSeq: 35 });
    assert.deepEqual(handler.seqsByTurn('full'), [range(1, 10), range(11, 20), range(21, 30), range(31, 35)]);
    const histories = handler.turns('full').map(({ history }) => history.map(({ reply }) => reply));
    assert.deepEqual(histories, [[], [1], [1, 11], [11, 21]]);
  });

  test("a turn's id and messages do not change between attempts", async () => {
    handler.on('stable', async ({ attempt, messages }) => {
      if (attempt > 1 || messages[0].seq > 1) return {};
      await api.append('stable', 'meanwhile');
      return { status: 500 };
    });
    await appendMany('stable', 2);
    await inorder.reaches('stable', { appliedSeq: 3 });
    const [first, second] = handler.turns('stable');
    assert.deepEqual(pick(second, 'id', 'messages', 'attempt'), { id: first.id, messages: first.messages, attempt: 2 });
    assert.notEqual(second.token, first.token);
    assert.deepEqual(handler.seqsByTurn('stable'), [[1, 2], [1, 2], [3]]);
  });
});

// A loaded machine stretches the pauses, so turns are judged against the recorded arrival times.
describe('TURN_QUIET=500ms and TURN_WINDOW=2s', { concurrency: true }, () => {
  const [QUIET_MS, WINDOW_MS] = [500, 2000];
  before(() =>
    inorder.restart({ TURN_QUIET: `${QUIET_MS}ms`, TURN_WINDOW: `${WINDOW_MS}ms`, TURN_MAX_MESSAGES: '100' }),
  );

  async function trickle(id, count) {
    const appends = [];
    for (const n of range(1, count)) {
      appends.push(api.append(id, n));
      await sleep(200);
    }
    await Promise.all(appends);
    await inorder.reaches(id, { appliedSeq: count });
    assert.deepEqual(handler.seqs(id), range(1, count));

    const calls = handler.callsFor(id);
    for (const [i, { turn, startedAt }] of calls.entries()) {
      const [first, last] = [arrivals(turn)[0], arrivals(turn).at(-1)];
      const due = Math.min(last + QUIET_MS, first + WINDOW_MS);
      assert.ok(startedAt >= due, `turn ${i} started ${due - startedAt} ms early`);
      assert.ok(last - first <= WINDOW_MS, `turn ${i} spans ${last - first} ms`);
    }
    return calls;
  }

  /** How many pauses between arrivals came near to being a silence. */
  function lulls(calls) {
    const times = calls.flatMap(({ turn }) => arrivals(turn));
    return times.filter((time, i) => time - times[i - 1] > QUIET_MS * 0.7).length;
  }

  test('three messages 200 ms apart make one turn of three', async () => {
    const calls = await trickle('three', 3);
    assert.ok(calls.length <= 1 + lulls(calls), JSON.stringify(handler.seqsByTurn('three')));
  });

  test('one every 200 ms for 5 s makes a turn about every 2 s, and none is lost', async () => {
    const calls = await trickle('steady', 25);
    const times = calls.flatMap(({ turn }) => arrivals(turn));
    const windows = Math.ceil((times.at(-1) - times[0]) / WINDOW_MS);
    assert.ok(calls.length <= windows + lulls(calls), JSON.stringify(handler.seqsByTurn('steady')));
  });

  test('waiting messages that arrived more than TURN_WINDOW apart get separate turns', async () => {
    await api.append('apart', 1);
    await inorder.reaches('apart', { appliedSeq: 1 });
    await api.act(pathOf('apart', '/pause'));
    await appendMany('apart', 2);
    const arrived = Date.now();
    await until(() => Date.now() > arrived + WINDOW_MS);
    await appendMany('apart', 2);
    await api.act(pathOf('apart', '/resume'));
    await inorder.reaches('apart', { appliedSeq: 5 });
    assert.deepEqual(handler.seqsByTurn('apart'), [[1], [2, 3], [4, 5]]);
  });
});

describe('a quiet time that never comes', () => {
  before(() => inorder.restart({ TURN_QUIET: '1h', TURN_WINDOW: '2h', TURN_MAX_MESSAGES: '3' }));

  test('a turn starts once it is full', async () => {
    await appendMany('filling', 2);
    await appendMany('filled', 3);
    await inorder.reaches('filled', { appliedSeq: 3 });
    assert.deepEqual(handler.seqs('filling'), []);
    await appendMany('filling', 2);
    await inorder.reaches('filling', { appliedSeq: 3 });
    assert.deepEqual(handler.seqsByTurn('filling'), [[1, 2, 3]]);
  });
});
