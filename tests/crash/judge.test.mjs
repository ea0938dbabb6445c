import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ANOMALY_NAMES, judge } from './judge.mjs';

/** Four messages: 1 and 2 are applied at the second attempt, 3 is dropped and flagged, 4 is applied. */
function soundHistory() {
  const message = (seq) => ({ seq, body: `m${seq}` });
  const call = (id, attempt, seqs, startedAt, skipped = []) => ({
    turn: { id, attempt, messages: seqs.map(message), skipped },
    reply: `${id}${attempt}`,
    startedAt,
    endedAt: startedAt + 5,
  });
  return {
    accepted: [1, 2, 3, 4].map(message),
    mayDrop: true,
    calls: [call('a', 1, [1, 2], 0), call('a', 2, [1, 2], 10), call('b', 1, [4], 20, [{ fromSeq: 3, toSeq: 3 }])],
    summary: { state: 'idle', appliedSeq: 4 },
    messages: [1, 2, 4].map((seq) => ({ ...message(seq), status: 'applied' })),
    turns: [
      { id: 'a', fromSeq: 1, toSeq: 2, status: 'done', reply: 'a2' },
      { id: 'b', fromSeq: 4, toSeq: 4, status: 'done', reply: 'b1' },
    ],
    gaps: [{ fromSeq: 3, toSeq: 3 }],
  };
}

const corruptions = {
  'stamps that are not 1 to N in the order sent': ({ accepted }) => accepted.reverse(),
  'a seq with two bodies': ({ calls }) => Object.assign(calls[1].turn.messages[0], { body: 'other' }),
  'an accepted message lost': (history) => Object.assign(history, { mayDrop: false }),
  'a stored message neither applied nor on record as late': ({ messages }) =>
    messages.push({ seq: 3, body: 'm3', status: 'applied' }),
  'a skip without a flagged gap': ({ gaps }) => gaps.pop(),
  'a skip that the handler was not told of': ({ calls }) => calls[2].turn.skipped.pop(),
  'messages out of order': ({ calls }) => calls.push(calls.shift()),
  'a turn that changed between attempts': ({ calls }) => calls[0].turn.messages.pop(),
  'an attempt made twice': ({ calls }) => Object.assign(calls[0].turn, { attempt: 2 }),
  'a turn recorded twice': ({ turns }) => Object.assign(turns[1], { fromSeq: 2 }),
  'a turn recorded without a call that gave its reply': ({ turns }) => Object.assign(turns[1], { reply: 'a1' }),
  'a turn begun before the one ahead had finished': ({ calls }) => Object.assign(calls[2], { startedAt: 12 }),
  'work left unsettled': ({ summary }) => Object.assign(summary, { state: 'running' }),
};

test('a sound history passes', () => {
  assert.deepEqual(judge(soundHistory()), []);
});

for (const anomaly of ANOMALY_NAMES) {
  test(`the judge finds ${anomaly}`, () => {
    const history = soundHistory();
    corruptions[anomaly](history);
    assert.deepEqual(judge(history), [anomaly]);
  });
}
