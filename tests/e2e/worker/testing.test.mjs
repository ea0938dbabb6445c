// The parts of `inorder/testing` that need no runtime. The order example's own tests use the rest.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { disorder, makeTurn } from '../../../package/src/testing/index.ts';
import { range } from '../support/util.mjs';

const events = range(1, 1_000);

test('a seed repeats its disorder, and the next seed gives another', () => {
  const faults = { duplicate: 0.3, drop: 0.1 };
  assert.deepEqual(disorder(events, { seed: 7, ...faults }), disorder(events, { seed: 7, ...faults }));
  assert.notDeepEqual(disorder(events, { seed: 7, ...faults }), disorder(events, { seed: 8, ...faults }));
});

test('each event arrives or is dropped, at about the chances given', () => {
  const { arrivals, dropped } = disorder(events, { duplicate: 0.3, drop: 0.1 });
  const arrived = new Set(arrivals);
  assert.deepEqual(
    [...arrived, ...dropped].sort((a, b) => a - b),
    events,
  );
  assert.ok(Math.abs(dropped.length - 100) < 30, `${dropped.length} dropped`);
  assert.ok(Math.abs(arrivals.length - arrived.size - 270) < 45, `${arrivals.length} arrivals`);
  const descents = arrivals.filter((event, index) => event < arrivals[index - 1]).length;
  assert.ok(descents > arrivals.length / 3, `${descents} came before an earlier one`);
});

test('each kind of disorder can be turned off, and a bad chance or seed is refused', () => {
  assert.deepEqual(disorder(events, { shuffle: false, duplicate: 0 }), { arrivals: events, dropped: [] });
  for (const bad of [{ drop: 20 }, { duplicate: -1 }, { drop: Number.NaN }, { seed: 0.5 }]) {
    assert.throws(() => disorder(events, bad), new RegExp(Object.keys(bad)[0]));
  }
});

test('a made turn numbers its events, and holds them as they would be stored', () => {
  const turn = makeTurn('o-1', [{ at: new Date(0) }, 'two'], { fromSeq: 5, stream: 'orders', attempt: 3 });
  assert.deepEqual([turn.key, turn.conversationId, turn.attempt], ['o-1', 'orders:o-1', 3]);
  const messages = turn.messages.map(({ seq, body }) => [seq, body]);
  assert.deepEqual(messages, [
    [5, { at: '1970-01-01T00:00:00.000Z' }],
    [6, 'two'],
  ]);
  assert.throws(() => makeTurn('o-1', []), /at least one/);
});

test('a made turn keeps long numbers exact, and refuses what could not be stored', () => {
  const event = { id: 9007199254740993n, size: 2 ** 60 };
  assert.deepEqual(makeTurn('o-1', [event]).messages[0].body, event);
  assert.throws(() => makeTurn('o-1', [{ at: new Date(Number.NaN) }]), /`at`, in `event`, holds an invalid Date/);
});
