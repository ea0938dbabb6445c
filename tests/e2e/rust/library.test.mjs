// The rest of the crate's API, through a dependant that does as each test says (rust/scripted.rs).
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { gate, pathOf, pick, range, startInorder, until } from '../support/index.mjs';
import { assertSpans, TRACER } from '../support/traces.mjs';
import { buildDependant } from './dependant.mjs';

const project = await buildDependant({ source: fs.readFileSync(new URL('scripted.rs', import.meta.url)) });
after(project.remove);

const effect = (name) => `INSERT INTO rooms VALUES ('${name}', '')`;

async function start(t, settings, script = () => ({}), options = {}) {
  const turns = [];
  const SCRIPT = async (request) => {
    const turn = await request.json();
    turns.push(turn);
    return Response.json(await script(turn));
  };
  const inorder = await startInorder({
    ...project.options,
    ...options,
    settings,
    overrides: { serviceBindings: { SCRIPT } },
  });
  t.after(() => inorder.stop());
  const append = (drafts, sql, database) => inorder.api.act('/append', { append: drafts, sql, database });
  const effects = async () => (await inorder.sql('SELECT id FROM rooms ORDER BY rowid')).map(({ id }) => id);
  return { inorder, turns, append, effects };
}

test('a turn has its bodies as they were sent, what was skipped, and earlier replies', async (t) => {
  const script = ({ messages: [[seq]] }) =>
    [{}, { reply: 'plain' }, { reply: { n: 2 }, sql: [effect('x')] }][seq] ?? {};
  const { inorder, turns } = await start(t, { HISTORY_TURNS: '5', ON_GAP: 'skip', GAP_TIMEOUT: '50ms' }, script);
  for (const seq of [1, 2, 3, 6]) {
    await inorder.api.act('/v1/messages', `{"conversationId":"c","seq":${seq},"body":{"z":1.50,"a":${seq}}}`);
    await inorder.reaches('c', { appliedSeq: seq });
  }
  const messages = (seq) => [[seq, seq - 1, `{"z":1.50,"a":${seq}}`]];
  assert.deepEqual(turns.at(-1), {
    id: (await inorder.api.list(pathOf('c', '/turns'))).at(-1).id,
    conversationId: 'c',
    stream: 'default',
    key: 'c',
    database: 'DB',
    attempt: 1,
    replay: false,
    messages: messages(6),
    skipped: [[4, 5, 'gap']],
    history: ['plain', { n: 2 }, null].map((reply, i) => ({ messages: messages(i + 1), reply })),
  });
});

test('retry_after replaces the wait, and the turn keeps its id', async (t) => {
  const script = ({ attempt }) => ({ error: `not yet ${attempt}`, retryAfterMs: attempt === 1 ? 10 : undefined });
  const { inorder, turns } = await start(t, { RETRY_DELAYS: '1h,1h' }, script);
  await inorder.api.append('c', 1);
  const [turn] = await inorder.listed('/v1/turns', { status: 'retrying' }, ({ attempt }) => attempt === 2);
  assert.equal(turn.lastError, 'not yet 2');
  assert.deepEqual(
    turns.map(({ id }) => id),
    [turn.id, turn.id],
  );
});

test('a reply that is too large is left out with a note, and the statements run', async (t) => {
  const script = () => ({ reply: 'x'.repeat(120_000), sql: [effect('x')] });
  const { inorder, effects } = await start(t, { RETRY_DELAYS: 'none' }, script);
  await inorder.api.append('c', 1);
  await inorder.reaches('c', { appliedSeq: 1 });
  assert.match((await inorder.api.list('/v1/conversations/c/turns'))[0].lastError, /`reply`/);
  assert.deepEqual(await effects(), ['x']);
});

test('an attempt that outlasts TURN_TIMEOUT has no effect', async (t) => {
  const [late, answered] = [gate(), gate()];
  const script = async ({ attempt, conversationId }) => {
    if (conversationId === 'slow' && attempt === 1) await late.opened.then(answered.open);
    return { sql: [effect(`${conversationId} ${attempt === 1 ? 'first' : 'later'}`)] };
  };
  const { inorder, effects } = await start(t, { TURN_TIMEOUT: '2s', RETRY_DELAYS: '10ms,10ms,10ms' }, script);
  await inorder.api.append('slow', 1);
  await inorder.reaches('slow', { appliedSeq: 1 });
  late.open();
  await answered.opened;
  await inorder.flush();
  assert.deepEqual(
    (await effects()).filter((name) => name.startsWith('slow')),
    ['slow later'],
  );
});

test("a handler's own append happens at every attempt, unless it has a key", async (t) => {
  const script = ({ id, conversationId, attempt }) => {
    if (conversationId !== 'c') return {};
    const append = [
      { id: 'keyed', body: 1, key: id },
      { id: 'plain', body: 1 },
    ];
    return { append, error: attempt === 1 ? 'after the append' : undefined };
  };
  const { inorder } = await start(t, { RETRY_DELAYS: '10ms' }, script);
  await inorder.api.append('c', 1);
  await inorder.reaches('c', { appliedSeq: 1 });
  await inorder.reaches('keyed', { headSeq: 1, appliedSeq: 1 });
  await inorder.reaches('plain', { headSeq: 2, appliedSeq: 2 });
});

test('after a panic, that turn and one beside it run again, and each takes effect once', async (t) => {
  const [bystanderRuns, over] = [gate(), gate()];
  t.after(over.open);
  const script = async ({ conversationId, attempt }) => {
    if (attempt === 1 && conversationId === 'culprit') return bystanderRuns.opened.then(() => ({ panic: true }));
    if (attempt === 1) {
      bystanderRuns.open();
      await over.opened;
    }
    return { sql: [effect(`${conversationId} ${attempt}`)] };
  };
  const { inorder, effects } = await start(t, { LEASE: '2s', SWEEP_INTERVAL: '200ms' }, script);
  await inorder.api.appendAll(['culprit', 'bystander'].map((conversationId) => ({ conversationId })));
  // Asked of the database, so that no request to the Worker helps it to recover.
  await until(async () => (await effects()).length === 2);
  assert.deepEqual((await effects()).sort(), ['bystander 2', 'culprit 2']);
  await inorder.reaches('culprit', { appliedSeq: 1 });
  // The harness fails on a panic that is left in the log.
  assert.match(inorder.logLines.splice(0).join('\n'), /panicked at.*as scripted/s);
});

for (const [method, sql] of Object.entries({ append: undefined, append_with: [] })) {
  test(`${method} honours each option of an envelope, and names the one at fault`, async (t) => {
    const { inorder, append } = await start(t, { SWEEP_INTERVAL: '1h' });
    const send = (...drafts) =>
      append(
        drafts.map((draft) => ({ id: 'c', body: 1, ...draft })),
        sql,
      );
    const receipt = (seq, status) => ({ conversationId: 'c', seq, status });
    assert.deepEqual(await send({ key: 'k', expectedSeq: 0 }, {}), [receipt(1, 'stored'), receipt(2, 'stored')]);
    assert.deepEqual(await send({ key: 'k' }, { parentSeq: 1 }), [receipt(1, 'duplicate'), receipt(3, 'stored')]);
    await inorder.reaches('c', { appliedSeq: 3 });
    assert.equal((await inorder.api.list(pathOf('c', '/messages')))[2].parentSeq, 1);

    const conflict = await send({ id: 'other' }, { expectedSeq: 2 });
    assert.deepEqual(pick(conflict, 'code', 'index', 'headSeq'), {
      code: 'conversation_changed',
      index: 1,
      headSeq: 3,
    });
    assert.deepEqual(pick(await send({}, { id: '' }), 'code', 'index'), { code: 'invalid_field', index: 1 });
    assert.equal((await send(...range(1, 1001).map(() => ({})))).code, 'too_large');
    assert.equal((await send({ deliver: false })).code, 'delivery_mismatch');
    assert.equal(await inorder.api.conversation('other'), undefined);
    assert.deepEqual(await send(), []);

    const { token } = await inorder.api.act(pathOf('c', '/lock'), { leaseMs: 60_000 });
    assert.equal((await send({})).code, 'conversation_locked');
    assert.deepEqual(await send({ lockToken: token }), [receipt(4, 'stored')]);
  });
}

test("append_with tells of a bad statement, with the database's words apart", async (t) => {
  const { inorder, append, effects } = await start(t);
  for (const [sql, source] of [
    ['SELEKT 1', /syntax error/],
    ['DELETE FROM nowhere', /no such table/],
    ['SELECT ?1', /Wrong number of parameter bindings/],
    [effect('first'), /UNIQUE constraint failed/],
  ]) {
    const error = await append([{ id: 'c', body: 1 }], [effect('first'), sql]);
    assert.equal(error.code, 'statement_failed', error.source);
    assert.match(error.source, source);
    assert.doesNotMatch(error.text, source);
  }
  assert.deepEqual(await effects(), []);
  assert.equal(await inorder.api.conversation('c'), undefined);
});

test('append_with runs its statements unless every envelope is a duplicate', async (t) => {
  const { append, effects } = await start(t);
  const [a, b] = ['a', 'b'].map((key) => ({ id: 'c', body: 1, key }));
  await append([a], [effect('new')]);
  await append([a, b], [effect('partly new')]);
  await append([a, b], [effect('repeated')]);
  await append([], [effect('alone')]);
  assert.deepEqual(await effects(), ['new', 'partly new', 'alone']);
});

const STREAMS = { INORDER_STREAMS: '{"orders": {"keyPath": "/id", "seqPath": "/v"}, "chat": {"prefix": "sms/"}}' };

test("an event goes to its stream's conversation, under its own number, and its turn names both", async (t) => {
  const { inorder, turns, append, effects } = await start(t, STREAMS);
  const order = (v) => ({ stream: 'orders', id: 'o', body: { id: 'o', v }, key: 'not needed' });
  assert.deepEqual(await append([order(2)], [effect('two')]), [
    { conversationId: 'orders:o', seq: 2, status: 'stored' },
  ]);
  assert.equal((await append([order(2)], [effect('again')]))[0].status, 'duplicate');
  await append([order(1)]);
  await inorder.reaches('orders:o', { appliedSeq: 2 });
  assert.deepEqual(pick(turns[0], 'stream', 'key'), { stream: 'orders', key: 'o' });
  assert.deepEqual(await effects(), ['two']);

  assert.match((await append([{ ...order(3), body: { id: 'o' } }])).text, /\/v/);
  assert.match((await append([{ ...order(3), stream: 'refunds' }])).text, /no stream "refunds"/);
});

test('a reply can be waited for, and a turn cancelled', async (t) => {
  const slow = gate();
  t.after(slow.open);
  const script = async ({ messages: [[seq]] }) => {
    if (seq === 1) await slow.opened;
    return { reply: `to ${seq}`, sql: [effect(seq)] };
  };
  const { inorder, turns, append, effects } = await start(t, STREAMS, script);
  const call = (call) => inorder.api.act('/call', call);
  const say = (body) => append([{ stream: 'chat', id: 'ü ?', body }]);

  await say('first');
  await until(() => turns.length === 1);
  assert.deepEqual(await call({ reply: ['sms/ü ?', 1, 1] }), { turn: null });
  await say('second');
  assert.deepEqual(await call({ cancel: ['sms/ü ?', true] }), { turnId: turns[0].id, dropped: 1 });
  slow.open();

  await say('third');
  assert.deepEqual(await call({ reply: ['sms/ü ?', 3, 25_000] }), { turn: ['to 3', 'done', 3] });
  assert.deepEqual(await effects(), ['3']);
  assert.equal((await call({ cancel: ['nobody', false] })).code, 'not_found');
});

test("with several databases, statements run in the conversation's own, and cannot span two", async (t) => {
  const { inorder, turns, append } = await start(t, { INORDER_DATABASES: 'DB,DB_1' }, undefined, { databases: 2 });
  const idIn = {};
  for (const id of range(1, 8).map(String)) idIn[(await inorder.api.act('/call', { database: id })).database] = id;
  const draft = (binding) => ({ id: idIn[binding], body: 1 });

  const refusal = await append([draft('DB'), draft('DB_1')], [effect('both')]);
  assert.match(refusal.text, /only one database/);
  assert.match((await append([draft('DB_1')], [effect('elsewhere')])).source, /\bDB\b.*\bDB_1\b/);
  await append([draft('DB_1')], [effect('second')], 'DB_1');
  await until(() => turns.length === 1);
  assert.equal(turns[0].database, 'DB_1');
  assert.deepEqual(await inorder.sql('SELECT id FROM rooms'), []);
  assert.equal((await append([draft('DB_1')], [effect('second')], 'DB_1')).code, 'statement_failed');
});

test('`order_by` sorts by a time and then a number, and keeps a stale event', async (t) => {
  const { inorder, effects } = await start(t, { REORDER_WINDOW: '200ms' }, undefined, { queues: ['timed'] });
  const at = (n, time) => ({ key: 'k', n, at: `2026-03-01T${time}` });
  const events = [at(3, '09:30:00-05:00'), at(2, '15:00:00+01:00'), at(1, '14:00:00Z'), at(2, '15:00:00+01:00')];
  await inorder.queueNamed('timed').send(events);
  await inorder.reaches('timed:k', { appliedSeq: 3 });
  await inorder.queueNamed('timed').send(at(4, '13:00:00Z'));
  assert.equal((await inorder.listed('/v1/rejects'))[0].code, 'stale');
  assert.deepEqual(await effects(), ['k 1', 'k 2', 'k 3']);
});

test('`start_after` takes over a live key, `fetch_missing` fills its hole, and `on_alert` hears of a gap', async (t) => {
  const { inorder, effects } = await start(t, { GAP_TIMEOUT: '300ms' }, undefined, { queues: ['live'] });
  await inorder.queueNamed('live').sendAll([43, 40].map((n) => ({ key: 'old', n })).concat({ key: 'new', n: 2 }));
  await inorder.reaches('live:old', { appliedSeq: 43 });
  await until(() => inorder.logLines.includes('heard of a "gap" in "live:new"'));
  assert.deepEqual(await effects(), ['old 41', 'old 42', 'old 43']);
  assert.equal((await inorder.api.list('/v1/gaps')).length, 1);
});

test("a batch and a turn are spans in a Rust Worker's traces", async (t) => {
  const inorder = await startInorder({
    ...project.options,
    workers: [TRACER],
    overrides: { serviceBindings: { SCRIPT: () => Response.json({}) }, streamingTails: [TRACER.name] },
  });
  t.after(() => inorder.stop());
  await inorder.queue.send({ conversationId: 'secret key', seq: 1, body: 'secret body' });
  await assertSpans(inorder.logLines);
});
