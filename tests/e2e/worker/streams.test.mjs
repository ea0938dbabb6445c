// `inorder/worker` from the packed package, on workerd: streams whose code runs in the user's Worker.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { assertSurvivesResets, QUICK_RECOVERY } from '../support/resets.mjs';
import { numbered, pick, range, until } from '../support/util.mjs';
import { startApp } from './start.mjs';

// The variables without the prefix are the user's own. Read as settings, they would open the API and stop delivery.
const app = await startApp({ API_TOKEN: 'unrelated', CONCURRENCY: 'many', ROLE: 'producer' });
after(() => app.stop());

const get = (path) => app.do('client', 'request', 'GET', path);
const conversation = (id) => app.do('client', 'conversation', id);
const hasSeen = (line) => until(async () => (await app.do('seen')).includes(line), { what: line });
const replyTo = (stream, key, seq) => app.do('reply', stream, key, seq, { waitMs: 25_000 });
const lastTurn = async (id) => (await get(`/v1/conversations/${encodeURIComponent(id)}/turns`)).items.at(-1);
const reaches = (id, state) => until(async () => (await conversation(id)).state === state);

const { send } = app;

async function rowsBecome(key, values) {
  await until(async () => (await app.rows(key)).length >= values.length);
  assert.deepEqual(await app.rows(key), values);
}

describe("events in the sender's shape", () => {
  const event = (id, n) => ({ order: { id }, n });

  test('are applied once and in order, from the queue and from its dead letters', async () => {
    await send('numbered', ...[3, 1, 3, 5].map((n) => event('o-1', n)));
    await send('numbered-inorder-dlq', ...[4, 2, 1].map((n) => event('o-1', n)));
    await rowsBecome('o-1', [1, 2, 3, 4, 5]);
  });

  test('a throw in `key` or `seq`, or a rounded key, rejects that event alone', async () => {
    await send('numbered', event(7, 1), { n: 1 }, event(7, 'throw'), event(2 ** 53 + 2, 1), event(7, 2));
    await rowsBecome('7', [1, 2]);
    const reasons = JSON.stringify((await get('/v1/rejects')).items);
    for (const reason of [/reading 'id'/, /reading 'field'/, /round/]) assert.match(reasons, reason);
  });

  test('with no `seq` they are stamped on arrival, and deduped by `id`', async () => {
    await send('stamped', { user: 'u', eventId: 'b', n: 20 }, { user: 'u', eventId: 'a', n: 10 });
    await send('stamped-too', { user: 'u', eventId: 'b', n: 20 }, { user: 'u', eventId: 'c', n: 30 });
    await rowsBecome('u', [20, 10, 30]);
    const again = app.do('append', 'stamped', 'u', { user: 'u', eventId: 'a', n: 11 }, { idempotencyKey: 'other' });
    assert.equal((await again).status, 'duplicate');
  });

  test('`fetchMissing` fills a gap, and a throw in it costs only its own', async () => {
    await send('repaired', ...['broken', 'whole'].flatMap((id) => [1, 4].map((n) => ({ id, n }))));
    await rowsBecome('whole', [1, 2, 3, 4]);
    await hasSeen('asked for whole 2-3 true');
    await rowsBecome('broken', [1, 4]);
  });
});

describe('append', () => {
  test("commits with the caller's statements, which a duplicate leaves out", async () => {
    const append = () => app.do('append', 'chat', 'both', { do: 'nothing' }, { rows: [1], idempotencyKey: 'k' });
    assert.deepEqual(await append(), { conversationId: 'sms/both', seq: 1, status: 'stored' });
    assert.equal((await append()).status, 'duplicate');
    assert.deepEqual(await app.rows('both own'), [1]);
  });

  test('stores nothing if a statement fails', async () => {
    const refusal = { name: 'InorderError', code: 'statement_failed' };
    await assert.rejects(app.do('append', 'chat', 'neither', {}, { rows: [1, null] }), refusal);
    assert.deepEqual(await app.rows('neither own'), []);
    await assert.rejects(conversation('sms/neither'), { code: 'not_found' });
  });

  test('takes the number from the event where the stream has `seq`', async () => {
    const append = (n) =>
      app.do('append', 'numbered', 'o-2', { order: { id: 'o-2' }, n }, { rows: [n], idempotencyKey: 'k' });
    assert.deepEqual(await append(2), { conversationId: 'numbered:o-2', seq: 2, status: 'stored' });
    assert.equal((await append(2)).status, 'duplicate');
    await append(1);
    await rowsBecome('o-2', [1, 2]);
    assert.deepEqual(await app.rows('o-2 own'), [2, 1]);
    await assert.rejects(append('throw'), { code: 'invalid_field', message: /reading 'field'/ });
  });

  test('needs no key in the event, and refuses one that differs', async () => {
    const append = (order) => app.do('append', 'numbered', 'o-named', { order, n: 1 }, {});
    await assert.rejects(append({ id: 'o-other' }), { code: 'invalid_field', message: /is not the key/ });
    assert.deepEqual(await append({}), { conversationId: 'numbered:o-named', seq: 1, status: 'stored' });
  });

  test('refuses bad input, and names the cause', async () => {
    for (const [args, refusal] of [
      [['', {}], { code: 'invalid_field', message: /key/ }],
      [[null, {}], { code: 'invalid_field', message: /key/ }],
      [['k', 'x'.repeat(200_000)], { code: 'too_large' }],
      [['k', {}, { statement: 'a' }], { code: 'unknown_field' }],
      [['k', {}, { expectedSeq: 5 }], { code: 'conversation_changed', headSeq: 0 }],
    ]) {
      await assert.rejects(app.do('append', 'chat', ...args), refusal);
    }
  });
});

describe('a handler', () => {
  test('gets its stream and key, and its reply can be waited for', async () => {
    const key = 'ü/+1 555';
    await app.do('append', 'chat', key, { do: 'reply', n: 1 });
    const { reply } = await replyTo('chat', key, 1);
    assert.deepEqual(pick(reply, 'stream', 'key', 'conversationId'), {
      stream: 'chat',
      key,
      conversationId: `sms/${key}`,
    });
    assert.deepEqual(await app.rows(key), [1]);
    assert.equal(await app.do('reply', 'chat', key, 2, { waitMs: 1 }), null);
  });

  test('whose statement fails has no effect, and is tried again', async () => {
    await app.do('append', 'chat', 'sql', { do: 'bad SQL at first', n: 1 });
    assert.equal((await replyTo('chat', 'sql', 1)).attempt, 2);
    assert.deepEqual(await app.rows('sql'), [1]);
  });

  for (const [script, attempts, error] of [
    ['give up', 1, /^no such customer$/],
    ['throw what has no text', 2, /./],
    ['return a list', 2, /must return \{ statements, reply \}/],
    ['return a promise', 2, /Do not run or await/],
  ]) {
    test(`fails its turn if it should ${script}`, async () => {
      await app.do('append', 'chat', script, { do: script, n: 1 });
      await reaches(`sms/${script}`, 'failed');
      const turn = await lastTurn(`sms/${script}`);
      assert.equal(turn.attempt, attempts);
      assert.match(turn.lastError, error);
    });
  }

  test('whose reply is too large is done all the same, with a note', async () => {
    await app.do('append', 'chat', 'wordy', { do: 'reply too much' });
    const { status, reply, lastError } = await replyTo('chat', 'wordy', 1);
    assert.deepEqual([status, reply, /reply/.test(lastError)], ['done', null, true]);
  });

  test('can ask for time, and `settled` then says what it waits for', async () => {
    await app.do('append', 'chat', 'later', { do: 'ask for an hour' });
    await reaches('sms/later', 'retrying');
    assert.ok(Date.parse((await lastTurn('sms/later')).nextAttemptAt) > Date.now() + 3_000_000);
    await assert.rejects(app.do('settled', { timeoutMs: 0 }), { message: /sms\/later is retrying/ });
    await app.do('cancel', 'chat', 'later');
  });

  test('is aborted by a cancel, and what it then returns is dropped', async () => {
    await app.do('append', 'chat', 'cancelled', { do: 'hang' });
    await hasSeen('started cancelled');
    assert.ok((await app.do('cancel', 'chat', 'cancelled')).turnId);
    await hasSeen('aborted cancelled');
    await app.do('append', 'chat', 'cancelled', { do: 'reply', n: 2 });
    assert.equal((await replyTo('chat', 'cancelled', 2)).reply.skipped.length, 1);
    assert.deepEqual(await app.rows('cancelled'), [2]);
  });

  test('is aborted by a new message under `restart`, and the next turn has both', async () => {
    await app.do('append', 'restarting', 'corrected', { do: 'hang', n: 1 });
    await hasSeen('started corrected');
    await app.do('append', 'restarting', 'corrected', { do: 'reply', n: 2 });
    await hasSeen('aborted corrected');
    assert.equal((await replyTo('restarting', 'corrected', 1)).reply.messages.length, 2);
    assert.deepEqual(await app.rows('corrected'), [1, 2]);
  });

  test('is aborted at `turnTimeout`', async () => {
    await app.do('append', 'hurried', 'slow', { do: 'hang' });
    await hasSeen('aborted slow');
    await reaches('hurried:slow', 'failed');
    assert.deepEqual(await app.rows('slow'), []);
  });

  test('shares a batch with others, and its bad SQL still fails only its own turn', async () => {
    const keys = numbered('sharing-', 10);
    await app.do('client', 'request', 'POST', '/v1/streams/chat/pause');
    for (const key of keys)
      await app.do('append', 'chat', key, { do: key === keys[2] ? 'bad SQL at first' : 'reply', n: 1 });
    await app.do('client', 'request', 'POST', '/v1/streams/chat/resume');
    for (const key of keys) {
      assert.equal((await replyTo('chat', key, 1)).attempt, key === keys[2] ? 2 : 1);
      assert.deepEqual(await app.rows(key), [1]);
    }
  });

  test('with statements takes under 0.4 round trips a turn, 64 at a time and 20 ms from D1', async (t) => {
    const busy = await startApp({ INORDER_CONCURRENCY: '64' });
    t.after(() => busy.stop());
    const keys = numbered('k', 640);
    await busy.do('client', 'request', 'POST', '/v1/streams/numbered/pause');
    const messages = keys.map((id) => ({ id, timestamp: new Date(), attempts: 1, body: { order: { id }, n: 1 } }));
    await busy.events.queue('numbered', messages);
    await busy.probe.delayDatabase(20);
    await busy.probe.reset();
    await busy.do('client', 'request', 'POST', '/v1/streams/numbered/resume');
    await until(async () => (await busy.rows(keys.toSorted().at(-1))).length > 0);
    await busy.do('settled');
    const trips = (await busy.probe.counts()).d1RoundTrips / keys.length;
    t.diagnostic(`${trips} round trips a turn`);
    assert.ok(trips <= 0.4);
  });

  test('that appends runs 100 turns in a row, within the limit on call depth', async (t) => {
    const quiet = await startApp();
    t.after(() => quiet.stop());
    await quiet.probe.limitDepth();
    await quiet.do('append', 'chain', 'c', { n: 1 });
    await quiet.do('settled', { timeoutMs: 120_000 });
    assert.deepEqual(await quiet.rows('c'), range(1, 100));
    assert.ok((await quiet.probe.counts()).maxDepth <= 16);
  });
});

describe("the user's Worker", () => {
  test('keeps its routes, its other queues and its own cron triggers', async () => {
    for (const path of ['/', '/v1/stats', '/ops/inorderly']) {
      assert.equal(await (await fetch(app.url + path)).text(), `mine: ${path}`);
    }
    for (const queue of ['emails', 'numbered-dlq', 'app-inorder-dlq'])
      await send(queue, { conversationId: 'e', seq: 1 });
    for (const cron of ['0-59 * * * *', '0 3 * * *'])
      assert.equal((await app.events.scheduled({ cron })).outcome, 'ok');
    const events = (await app.do('seen')).filter((line) => /^(queue|cron)/.test(line));
    assert.deepEqual(events, ['queue emails', 'queue numbered-dlq', 'cron 0 3 * * *']);
  });

  test('keeps its globals', async () => {
    const { before, after } = await app.do('globals');
    assert.deepEqual(after, before);
  });

  test('can pull turns through the client, which its HANDLER binding never sees', async () => {
    await app.do('append', 'pulled', 'p', 'hello');
    const [turn] = await app.do('client', 'claim', { stream: 'pulled', waitMs: 20_000 });
    assert.equal(turn.messages[0].body, 'hello');
    await app.do('client', 'complete', turn, 'hi');
    assert.equal((await replyTo('pulled', 'p', 1)).reply, 'hi');
  });

  test('is told at run time of a bad setting that comes from a variable', async (t) => {
    const faulty = await startApp({ INORDER_TURN_QUIET: 'soon' });
    t.after(() => faulty.stop());
    const { items } = await faulty.do('client', 'request', 'GET', '/v1/streams');
    for (const { fault } of items) assert.match(fault, /TURN_QUIET/);
  });

  test('is told of a missing binding or migration, with the remedy', async () => {
    for (const binding of ['APP_DB', 'INORDER_DISPATCHER', 'INORDER_RUNNER']) {
      const refusal = { code: 'misconfigured', message: new RegExp(`${binding}.*npx inorder init`) };
      await assert.rejects(app.do('without', binding, 'append', 'chat', 'k', {}), refusal);
    }
    const refusal = { code: 'not_migrated', message: /migrations apply/ };
    await assert.rejects(app.do('otherDatabase', 'append', 'chat', 'k', {}, { rows: [1] }), refusal);
    await assert.rejects(app.do('otherDatabase', 'deliver', 'numbered', [{ order: { id: 'k' }, n: 1 }]), refusal);
  });
});

describe('the mounted API', () => {
  const withToken = (token) => ({ headers: { authorization: `Bearer ${token}` } });

  test('is closed without INORDER_API_TOKEN', async () => {
    const response = await fetch(`${app.url}/ops/inorder/v1/stats`, withToken('unrelated'));
    assert.equal(response.status, 401);
    assert.match((await response.json()).detail, /INORDER_API_TOKEN/);
  });

  test('opens to that token, and serves the dashboard under its path', async (t) => {
    const open = await startApp({ INORDER_API_TOKEN: 'secret' });
    t.after(() => open.stop());
    const page = await fetch(`${open.url}/ops/inorder`);
    const script = new URL((await page.text()).match(/src="([^"]+)"/)[1], page.url);
    assert.match((await fetch(script)).headers.get('content-type'), /javascript/);

    const post = { method: 'POST', body: '{"order":{"id":"http"},"n":1}' };
    const url = new URL('v1/streams/numbered/messages', page.url);
    assert.equal((await fetch(url, post)).status, 401);
    assert.ok((await fetch(url, { ...post, ...withToken('secret') })).ok);
    await open.do('settled', { timeoutMs: 30_000 });
    assert.deepEqual(await open.rows('http'), [1]);
  });
});

test("with several databases, statements run in the key's own, which the turn and the stream name", async (t) => {
  const spread = await startApp({ INORDER_DATABASES: 'APP_DB,APP_DB_1' });
  t.after(() => spread.stop());
  const homes = new Set();
  for (const key of range(1, 8).map(String)) {
    const home = await spread.do('database', 'chat', key);
    homes.add(home);
    await spread.do('append', 'chat', key, { do: 'reply', n: 1 }, { rows: [2], on: home });
    assert.equal((await spread.do('reply', 'chat', key, 1)).reply.database, home);
    assert.deepEqual([await spread.rows(key, home), await spread.rows(`${key} own`, home)], [[1], [2]]);
  }
  assert.equal(homes.size, 2);
});

test('the pieces work without `wrap`, under Hono and in a WorkerEntrypoint', async (t) => {
  const { url, events, stop } = await startApp({}, 'pieces.ts');
  t.after(stop);
  assert.equal((await (await fetch(`${url}/append/a`, { method: 'POST' })).json()).seq, 2);
  await events.queue('counts', [{ id: 'm', timestamp: new Date(), attempts: 1, body: { id: 'a', n: 1 } }]);
  assert.equal(await (await fetch(`${url}/reply/a`)).json(), 2);
  assert.equal((await events.scheduled({ cron: '* * * * *' })).outcome, 'ok');
  const stats = await fetch(`${url}/inorder/v1/stats`, { headers: { authorization: 'Bearer secret' } });
  assert.deepEqual(
    (await stats.json()).databases.map(({ binding }) => binding),
    ['APP_DB', 'APP_DB_1'],
  );
});

test('after a reset of the Wasm instance, the next request, batch and alarm work, and nothing is lost', async (t) => {
  const variables = Object.entries(QUICK_RECOVERY).map(([name, value]) => [`INORDER_${name}`, value]);
  const reset = await startApp(Object.fromEntries(variables));
  t.after(() => reset.stop());
  const event = (n) => ({ order: { id: 'o' }, n });
  await assertSurvivesResets(reset.probe, {
    request: (n) => reset.do('append', 'numbered', 'o', event(n)),
    async queue(n) {
      const message = { id: `m${n}`, timestamp: new Date(), attempts: 1, body: event(n) };
      assert.deepEqual((await reset.events.queue('numbered', [message])).explicitAcks, [message.id]);
    },
    applied: () => reset.rows('o'),
  });
});
