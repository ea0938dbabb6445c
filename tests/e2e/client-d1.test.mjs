// `inorder/d1` in a Worker with its own database: stamping in its batch, relaying, and the guard.
import assert from 'node:assert/strict';
import path from 'node:path';
import { after, test } from 'node:test';
import { clientOf, ROOT, workerFrom } from './client/support.mjs';
import { range, startInorder, until } from './support/index.mjs';
import { readMigrations } from './support/project.mjs';

const worker = await workerFrom('app', path.join(import.meta.dirname, 'client/d1-worker.mjs'), {
  d1Databases: { DB: 'app' },
  queueProducers: { QUEUE: { queueName: 'inorder' } },
});
const inorder = await startInorder({ delivery: 'pull', settings: { GAP_TIMEOUT: '2s' }, workers: [worker] });
after(() => inorder.stop());
const client = clientOf(inorder);
const app = inorder.apiOf('app');
const sql = (...statements) => app.act('/sql', { statements });
await sql(
  ...['migrations', 'client/sql'].flatMap((dir) => readMigrations(path.join(ROOT, dir))),
  'CREATE TABLE notes (text TEXT NOT NULL)',
);

const stamp = (text, messages) => app.act('/stamp', { text, messages });
const relay = (options = {}) => app.act('/relay', options);
const notes = async (prefix) =>
  (await sql(`SELECT text FROM notes WHERE instr(text, '${prefix}') = 1`)).map(({ text }) => text);
const nested = (levels) => JSON.parse('['.repeat(levels) + ']'.repeat(levels));
async function arrived(id, backlog) {
  await inorder.reaches(id, { backlog, headSeq: backlog });
  return (await client.messages(id).toArray()).map(({ body }) => body);
}

test("messages commit with the caller's writes or not at all, and a known key aborts both", async () => {
  const message = (body) => ({ conversationId: 'atomic', body, idempotencyKey: body });
  assert.match(await stamp(null, [message('rolled back')]), /NOT NULL/);
  assert.equal(await stamp('atomic 1', [message('a'), { conversationId: 'beside' }, message('b')]), 'stored');
  assert.equal(await stamp('atomic 2', [message('c'), message('a')]), 'duplicate');
  assert.equal(await stamp('atomic 3', [message('d')]), 'stored');
  assert.equal(await stamp('atomic 4', []), 'stored');
  assert.deepEqual(await notes('atomic'), ['atomic 1', 'atomic 3', 'atomic 4']);
  assert.equal((await relay()).sent, 4);
  assert.deepEqual(await arrived('atomic', 3), ['a', 'b', 'd']);
  assert.deepEqual(await arrived('beside', 1), [null]);
  assert.equal((await relay()).sent, 0);
});

test('racing writers and relays give each message one seq', async () => {
  const write = (body) => stamp('race', [{ conversationId: 'race', body }]).then(() => relay());
  await Promise.all(range(1, 20).map(write));
  assert.deepEqual(
    (await arrived('race', 20)).sort((a, b) => a - b),
    range(1, 20),
  );
});

for (const fault of ['refused', 'sent, then refused']) {
  test(`what the queue has ${fault} is sent again, and arrives once`, async () => {
    await stamp(fault, [{ conversationId: fault, body: 1 }]);
    assert.equal((await relay({ fault })).message, fault);
    assert.equal((await relay()).sent, 1);
    assert.deepEqual(await arrived(fault, 1), [1]);
  });
}

test('what passes the checks at their edges, inorder accepts unchanged', async () => {
  const conversationId = `${'"'.repeat(250)}é😀`;
  const bodies = [
    'x'.repeat(119_998),
    'é'.repeat(59_999),
    nested(64),
    '\ud83d',
    '{"a":1}',
    7,
    false,
    { z: 1, a: "'--:now" },
  ];
  assert.equal(
    await stamp(
      'edges',
      bodies.map((body) => ({ conversationId, body })),
    ),
    'stored',
  );
  await relay();
  assert.equal(JSON.stringify(await arrived(conversationId, bodies.length)), JSON.stringify(bodies));
});

test('what inorder would reject is refused before it takes a seq', async () => {
  const refusals = [
    ['too_large', { body: 'x'.repeat(119_999) }],
    ['invalid_field', { body: nested(65) }],
    ['invalid_field', { idempotencyKey: '' }],
    ['unknown_field', { seq: 1 }],
    ...['', '..', 'a\n', 'é'.repeat(129), '\ud83d', null].map((id) => ['invalid_field', { conversationId: id }]),
  ];
  for (const [code, fields] of refusals) {
    assert.equal(await stamp('refusal', [{ conversationId: 'c', ...fields }]), code, Object.keys(fields)[0]);
  }
  assert.equal(await stamp('refusal', Array(2).fill({ conversationId: 'c', idempotencyKey: 'k' })), 'invalid_field');
  assert.equal(await stamp('refusal', Array(1001).fill({ conversationId: 'c' })), 'too_large');
  assert.deepEqual(await notes('refusal'), []);
});

test("a backlog goes out within the queue's limits", async () => {
  const bodies = range(1, 1200).map((n) => String(n).padEnd(n < 500 ? 10 : 2000));
  for (const part of [bodies.slice(0, 600), bodies.slice(600)]) {
    await stamp(
      'backlog',
      part.map((body) => ({ conversationId: 'backlog', body })),
    );
  }
  const { sent, more, sizes } = await relay();
  assert.deepEqual([sent, more], [1200, false]);
  assert.ok(sizes.length < 25 && sizes.every(([count, bytes]) => count <= 100 && bytes <= 125_000), `${sizes}`);
  assert.deepEqual(await arrived('backlog', 1200), bodies);
});

test('a last message that the queue loses is flagged', async () => {
  await stamp('lost', [{ conversationId: 'lost', body: 1 }]);
  await relay({ fault: 'lost' });
  await relay({ quietMs: 0 });
  const gap = await until(async () => (await inorder.api.list('/v1/gaps', { conversationId: 'lost' }))[0]);
  assert.deepEqual([gap.fromSeq, gap.toSeq], [1, 1]);
  assert.deepEqual((await relay({ quietMs: 0 })).sizes, []);
  assert.equal((await client.stats()).rejects, 0);
});

// Each step is "id first-last outcome". An id that starts with r is a replay.
const APPLY = { replays: 'apply' };
const GUARD_CASES = [
  ['a retry', ['a 0-2 applied', 'a 0-2 refused', 'b 3-3 applied']],
  ['a stale attempt at a turn that was given up', ['b 4-4 applied', 'a 1-3 refused']],
  ['a split of what had been applied', ['a 1-2 applied', 'b 1-1 refused', 'c 2-2 refused']],
  ['a stale attempt amid its split', ['b 1-1 applied', 'a 1-2 refused', 'c 2-2 applied']],
  ['a replay after a later turn', ['a 2-2 applied', 'r1 1-1 refused']],
  ['a replay that nothing has passed', ['a 1-1 applied', 'r1 2-2 applied', 'r1 2-2 refused']],
  ['replays that are let through', ['a 3-3 applied', 'r1 1-1 applied', 'r1 1-1 refused', 'r2 1-1 applied'], APPLY],
  ['a replay does not lower the mark', ['a 3-3 applied', 'r1 1-1 applied', 'b 2-2 refused', 'c 4-4 applied'], APPLY],
  ['a stale attempt after its replay', ['r1 1-1 applied', 'a 1-1 refused'], APPLY],
];
for (const [name, steps, options] of GUARD_CASES) {
  test(`the guard: ${name}`, async () => {
    for (const step of steps) {
      const [id, first, last, expected] = step.split(/[ -]/);
      const messages = range(Number(first), Number(last)).map((seq) => ({ seq }));
      const turn = { id, conversationId: name, replay: id.startsWith('r'), messages };
      assert.equal(await app.act('/apply', { turn, options, text: `${name}: ${step}` }), expected, step);
    }
    const applied = steps.filter((step) => step.endsWith('applied')).map((step) => `${name}: ${step}`);
    assert.deepEqual(await notes(`${name}:`), applied);
  });
}

test("the guard passes on a handler's own error, and lets one of many racing attempts through", async () => {
  const turn = { id: 'a', conversationId: 'racing', replay: false, messages: [{ seq: 1 }] };
  assert.match(await app.act('/apply', { turn, text: null }), /NOT NULL/);
  await Promise.all(range(1, 10).map(() => app.act('/apply', { turn, text: 'one winner' })));
  assert.deepEqual(await notes('one winner'), ['one winner']);
});
