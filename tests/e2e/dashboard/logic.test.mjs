// The parts of the dashboard that need no browser.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { layOut, parseAnswer } from '../../../src/dashboard/api/json.ts';
import { age, seqList, tally } from '../../../src/dashboard/format.ts';
import { entriesOf } from '../../../src/dashboard/pages/conversation/entries.ts';
import { runsOf } from '../../../src/dashboard/strip/runs.ts';
import { range, seededRandom } from '../support/util.mjs';

describe("users' JSON", () => {
  test('keeps its number spellings and key order', () => {
    const body = '{"9":1.10,"1":12345678901234567890,"e":-1E+2,"body":{"reply":[]}}';
    assert.deepEqual(parseAnswer(`{"items": [{"body": ${body}, "seq": 1, "reply": null, "text": "body"}]}`), {
      items: [{ body, seq: 1, reply: 'null', text: 'body' }],
    });
  });

  test('survives any nesting and any punctuation in strings', () => {
    const random = seededRandom(5);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const some = (make) => Array.from({ length: pick([0, 1, 2, 3]) }, make);
    const string = () => some(() => pick([...'"\\{}[]:, \n', 'body', '"body":', '😀'])).join('');
    const value = (depth) =>
      pick([
        string,
        () => pick([null, true, -1.5, 1e21]),
        () => (depth > 3 ? [] : some(() => value(depth + 1))),
        () => (depth > 3 ? {} : Object.fromEntries(some(() => [string(), value(depth + 1)]))),
      ])();
    for (const _ of range(1, 2000)) {
      const [payload, message] = [value(0), string()];
      const parsed = parseAnswer(JSON.stringify({ message, payload, id: '1' }, null, pick([0, 1])));
      assert.deepEqual(parsed, { message, payload: JSON.stringify(payload), id: '1' });
      assert.equal(layOut(parsed.payload, 0), JSON.stringify(payload, null, 2));
    }
  });

  test('is laid out in linear space however deep it is', () => {
    const deep = '['.repeat(50_000) + ']'.repeat(50_000);
    assert.ok(layOut(deep, 0).length < 100 * deep.length);
  });
});

describe('the strip', () => {
  test("gives each seq the server's fate and its own message, for all stored sets and cuts of five seqs", () => {
    const seqs = range(1, 5);
    for (const stored of range(0, 31).map((bits) => seqs.filter((seq) => (bits >> (seq - 1)) & 1))) {
      for (const cut of range(1, 4)) {
        const fates = [
          { fromSeq: 1, toSeq: cut, fate: 'erased' },
          { fromSeq: cut + 1, toSeq: 5, fate: 'applied' },
        ];
        const runs = runsOf(
          { missing: [] },
          fates,
          stored.map((seq) => ({ seq })),
        );
        const drawn = runs.flatMap((run) => range(run.fromSeq, run.toSeq).map(() => [run.kind, run.message?.seq]));
        const expected = seqs.map((seq) =>
          seq <= cut ? ['gone', undefined] : ['applied', stored.find((it) => it === seq)],
        );
        assert.deepEqual(drawn, expected, JSON.stringify({ stored, cut }));
      }
    }
  });

  test('takes a hole of 100,000 seqs as one run, and calls what waits behind it buffered', () => {
    const hole = { fromSeq: 2, toSeq: 100_001 };
    const waiting = (seq) => ({ fromSeq: seq, toSeq: seq, fate: 'waiting' });
    const runs = runsOf({ missing: [hole] }, [waiting(1), { ...hole, fate: 'missing' }, waiting(100_002)], []);
    assert.deepEqual(
      runs.map((run) => run.kind),
      ['waiting', 'missing', 'buffered'],
    );
  });
});

test('a long list of seqs names its start, and a count says where it is partial', () => {
  const ranges = range(0, 5).map((n) => ({ fromSeq: 10 * n, toSeq: 11 * n }));
  assert.equal(seqList(ranges.slice(0, 1)), 'seq 0');
  assert.equal(seqList(ranges), 'seqs 0, 10–11, 20–22, 30–33 and 11 more');
  const counts = [tally('gap', 2, false, 9), tally('gap', 25, true, 90), tally('gap', 25, true)];
  assert.deepEqual(counts, ['2 gaps', '90 gaps', 'at least 25 gaps']);
});

test('the transcript shows each message once, and a replay after what it covers', () => {
  const kinds = ['applied', 'applied', 'late', 'applied', 'waiting', 'waiting'];
  const runs = kinds.map((kind, at) => ({ kind, fromSeq: at + 1, toSeq: at + 1, message: { seq: at + 1 } }));
  const turns = [
    { id: 'replay', fromSeq: 1, toSeq: 2, replay: true },
    { id: 'first', fromSeq: 1, toSeq: 2, replay: false },
    { id: 'second', fromSeq: 4, toSeq: 4, replay: false },
  ];
  assert.deepEqual(
    entriesOf(runs, turns).map((entry) => [entry.turn?.id, ...entry.runs.map((run) => run.fromSeq)]),
    [['first', 1, 2], ['replay'], [undefined, 3], ['second', 4], [undefined, 5, 6]],
  );
});

test('an age has its two largest units', () => {
  const ages = [-5, 999, 59_999, 60_000, 200_000, 3_601_000, 90_000_000].map(age);
  assert.deepEqual(ages, ['0s', '0s', '59s', '1m', '3m 20s', '1h', '1d 1h']);
});
