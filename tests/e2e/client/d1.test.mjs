// `inorder/d1` in a Worker with its own database: stamping in its batch, relaying, and the guard.
import assert from 'node:assert/strict';
import path from 'node:path';
import { after, test } from 'node:test';
import { handleMissing } from '../../../package/src/d1/index.ts';
import { range, SIGNING_SECRET, startInorder, until } from '../support/index.mjs';
import { readMigrations } from '../support/project.mjs';
import { clientOf, ROOT, signed, workerFrom } from './support.mjs';

const worker = await workerFrom('app', path.join(import.meta.dirname, 'd1-worker.mjs'), {
  bindings: { SIGNING_SECRET },
  d1Databases: { DB: 'app' },
  queueProducers: { QUEUE: { queueName: 'inorder' } },
});
const inorder = await startInorder({
  delivery: 'pull',
  settings: { ON_GAP: 'skip', GAP_TIMEOUT: '2s' },
  workers: [worker],
});
after(() => inorder.stop());
const client = clientOf(inorder);
const app = inorder.apiOf('app');
const sql = (...statements) => app.act('/sql', { statements });
const schema = [
  ...['migrations', 'package/sql'].flatMap((dir) => readMigrations(path.join(ROOT, dir))),
  'CREATE TABLE notes (text TEXT NOT NULL)',
];
await sql(...schema);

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
const NAMES_THE_OPTION = /\{replays: "apply"\}/;
const GUARD_CASES = [
  ['a retry', ['a 0-2 applied', 'a 0-2 refused', 'b 3-3 applied']],
  ['a stale attempt at a turn that was given up', ['b 4-4 applied', 'a 1-3 refused']],
  ['a split of what had been applied', ['a 1-2 applied', 'b 1-1 refused', 'c 2-2 refused']],
  ['a stale attempt amid its split', ['b 1-1 applied', 'a 1-2 partly', 'c 2-2 applied']],
  ['a replay after a later turn', ['a 2-2 applied', 'r1 1-1 fails', 'r1 1-1 fails', 'b 3-3 applied']],
  ['a replay of what had been applied', ['a 1-2 applied', 'r1 1-2 fails']],
  ['a stale attempt at a replay', ['r1 1-1 applied', 'a 2-2 applied', 'r1 1-1 refused']],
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
      const turn = { id, conversationId: name, outOfOrder: id.startsWith('r'), messages };
      const outcome = await app.act('/apply', { turn, options, text: `${name}: ${step}` });
      assert.equal(
        NAMES_THE_OPTION.test(outcome) ? 'fails' : outcome.replace(/.*Split the turn.*/, 'partly'),
        expected,
        step,
      );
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

test('a refused replay is no repeat to `isAlreadyApplied`, and goes through once the option is set', async () => {
  const turn = (id, seq) => ({ id, conversationId: 'by hand', outOfOrder: id === 'r', messages: [{ seq }] });
  assert.equal(await app.act('/guard', { turn: turn('a', 2), text: 'by hand 2' }), 'applied');
  assert.equal(await app.act('/guard', { turn: turn('a', 2), text: 'by hand 2' }), 'refused');
  assert.match(await app.act('/guard', { turn: turn('r', 1), text: 'by hand 1' }), NAMES_THE_OPTION);
  assert.equal(await app.act('/apply', { turn: turn('r', 1), text: 'by hand 1', options: APPLY }), 'applied');
  assert.deepEqual(await notes('by hand'), ['by hand 2', 'by hand 1']);
});

test('a restarted turn whose first messages had been applied fails, and is applied once it is split', async (t) => {
  const conversationId = 'restarted';
  const restarting = await startInorder({ delivery: 'pull', settings: { ON_NEW_MESSAGE: 'restart' } });
  t.after(() => restarting.stop());
  const worker = clientOf(restarting);
  const next = () => until(async () => (await worker.claim({ waitMs: 1000 }))[0]);
  const apply = (turn) => app.act('/apply', { turn, text: `restarted ${turn.messages.map(({ seq }) => seq)}` });

  await worker.append({ conversationId });
  assert.equal(await apply(await next()), 'applied');
  await worker.append({ conversationId });
  const wider = await next();
  assert.match(await apply(wider), /Split the turn/);
  await worker.fail(wider, { permanent: true });
  await restarting.api.act(`/v1/turns/${wider.id}/retry`, { split: true });
  for (const expected of ['refused', 'applied']) {
    const turn = await next();
    assert.equal(await apply(turn), expected);
    await worker.complete(turn);
  }
  assert.deepEqual(await notes('restarted'), ['restarted 1', 'restarted 2']);
});

test('a forgotten conversation is applied afresh, and a stale attempt from before is not', async (t) => {
  const conversationId = 'forgotten';
  const pulled = await startInorder({ delivery: 'pull' });
  t.after(() => pulled.stop());
  const worker = clientOf(pulled);
  const next = async (count) => {
    await pulled.api.appendAll(range(1, count).map(() => ({ conversationId })));
    return until(async () => (await worker.claim({ waitMs: 1000 }))[0]);
  };
  const apply = (turn, text) => app.act('/apply', { turn, text: `forgotten ${text}` });

  const before = await next(3);
  assert.equal(await apply(before, 'before'), 'applied');
  await worker.forget(conversationId);
  const afresh = await next(1);
  assert.equal(await apply(afresh, 'afresh'), 'applied');
  assert.equal(await apply(afresh, 'twice'), 'refused');
  assert.match(await apply({ ...before, messages: before.messages.slice(2) }, 'stale'), /has been forgotten/);
  assert.deepEqual((await notes('forgotten')).sort(), ['forgotten afresh', 'forgotten before']);
});

/** An inorder that pushes its turns to the app, and with `GAP_SOURCE` asks it for what is missing. */
async function startPushing(t, serviceBindings) {
  const pushing = await startInorder({
    delivery: 'pull',
    settings: { ON_GAP: 'skip', GAP_TIMEOUT: '1s', RETRY_DELAYS: 'none', ON_FAILURE: 'skip' },
    workers: [worker],
    overrides: { serviceBindings: { HANDLER: 'app', ...serviceBindings } },
  });
  t.after(() => pushing.stop());
  const app = pushing.apiOf('app');
  await app.act('/sql', { statements: schema });
  const applied = async () =>
    (await app.act('/sql', { statements: ['SELECT text FROM notes'] })).map(({ text }) => text);
  return { pushing, app, applied };
}

test('a late message whose replay the guard refuses never reads as applied', async (t) => {
  const { pushing, applied } = await startPushing(t);
  await pushing.api.appendAll([1, 3].map((seq) => ({ conversationId: 'c', seq })));
  await pushing.reaches('c', { appliedSeq: 3 });
  assert.equal((await pushing.api.append('c', null, { seq: 2 })).status, 'late');
  await pushing.api.act('/v1/conversations/c/replay', { fromSeq: 2, toSeq: 2 });
  const [failed] = await pushing.listed('/v1/turns', { status: 'failed' });
  assert.match(failed.lastError, NAMES_THE_OPTION);
  assert.notEqual((await pushing.api.list('/v1/conversations/c/messages'))[1].status, 'applied');
  assert.deepEqual(await applied(), ['c 1', 'c 3']);
});

test('a message that the queue loses is fetched back from the app, and applied in order', async (t) => {
  const { pushing, app, applied } = await startPushing(t, { GAP_SOURCE: 'app' });
  for (const fault of [undefined, 'lost', undefined]) {
    await app.act('/stamp', { text: 'stamped', messages: [{ conversationId: 'c', body: { fault } }] });
    await app.act('/relay', { fault });
  }
  await pushing.reaches('c', { appliedSeq: 3 });
  assert.deepEqual(
    (await applied()).filter((text) => text !== 'stamped'),
    ['c 1', 'c 2', 'c 3'],
  );
  assert.deepEqual(await pushing.api.list('/v1/gaps'), []);
});

const missing = (data) => JSON.stringify({ type: 'missing', data });
const askApp = (body, headers = signed(body)) => app.post('/v1/source', body, { headers });

test('a signed request for missing seqs gets those that were stamped, and no others', async () => {
  await stamp(
    'source',
    [...'abcd'].map((body) => ({ conversationId: 'source', body: { body } })),
  );
  await relay();
  const request = missing({ conversationId: 'source', fromSeq: 2, toSeq: 3 });
  assert.deepEqual((await askApp(request)).body.messages, [
    { conversationId: 'source', seq: 2, body: { body: 'b' } },
    { conversationId: 'source', seq: 3, body: { body: 'c' } },
  ]);
  assert.equal((await askApp(request, {})).status, 401);
  assert.deepEqual((await askApp(missing({ conversationId: 'unknown', fromSeq: 1, toSeq: 9 }))).body, { messages: [] });
  assert.equal((await askApp(missing({ conversationId: 'source', fromSeq: 1 }))).status, 422);
});

test('a wide range is answered in part, from its lowest seq', async () => {
  const large = Array(7).fill({ conversationId: 'wide', body: 'x'.repeat(119_000) });
  for (const _half of [1, 2]) await stamp('wide', large);
  await relay();
  const request = missing({ conversationId: 'wide', fromSeq: 1, toSeq: 5000 });
  const seqsOf = ({ messages }) => messages.map(({ seq }) => seq);
  assert.deepEqual(seqsOf((await askApp(request)).body), range(1, 12));

  for (const [body, last] of [
    [0, 1000],
    [large[0].body, 12],
  ]) {
    const ownTable = () =>
      range(0, 1200)
        .reverse()
        .map((seq) => ({ seq, body }));
    const post = new Request('http://127.0.0.1/', { method: 'POST', body: request });
    assert.deepEqual(seqsOf(await (await handleMissing(post, { unsigned: true }, ownTable)).json()), range(1, last));
  }
});
