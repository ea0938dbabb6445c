// The client's pull loop.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { after, test } from 'node:test';
import { TurnFailure } from '../../../package/src/index.ts';
import { gate, range, startInorder, TOKENS, until } from '../support/index.mjs';
import { clientOf, meddledClientOf } from './support.mjs';

const inorder = await startInorder({ delivery: 'pull', settings: { TURN_MAX_MESSAGES: '1', RETRY_DELAYS: '0,0' } });
after(() => inorder.stop());
const client = clientOf(inorder);
const append = (conversationId, ...bodies) => client.appendBatch(bodies.map((body) => ({ conversationId, body })));
const transcript = (id) => client.turns(id).toArray();

/** Runs the loop until the test ends. */
function working(t, options, from = client) {
  const stop = new AbortController();
  const errors = [];
  const onError = (error) => errors.push(error);
  const ended = from.work({ waitMs: 200, signal: stop.signal, onError, ...options });
  t.after(() => {
    stop.abort();
    return ended;
  });
  return { errors, ended, stop: () => stop.abort() };
}

test('it fills its slots and no more, and keeps each conversation in order', async (t) => {
  const ids = range(1, 6).map((n) => `slot ${n}`);
  for (const id of ids) await append(id, 1, 2, 3);
  const full = gate();
  let [running, most] = [0, 0];
  const handle = async ({ messages }) => {
    most = Math.max(most, ++running);
    await full.opened;
    running--;
    return messages[0].body * 10;
  };
  const { errors } = working(t, { slots: 4, worker: 'w1', handle });
  await until(() => running === 4);
  assert.equal((await client.stats()).running, 4);
  full.open();
  for (const id of ids) {
    await inorder.reaches(id, { appliedSeq: 3 });
    assert.deepEqual(
      (await transcript(id)).map(({ worker, reply }) => `${worker} ${reply}`),
      ['w1 10', 'w1 20', 'w1 30'],
    );
  }
  assert.deepEqual([most, errors], [4, []]);
});

test('heartbeats carry a turn past its first lease', async (t) => {
  const attempts = [];
  const handle = async (turn) => {
    attempts.push(turn.attempt);
    await until(async () => (await client.stats()).now > turn.leaseExpiresAt);
    return (await transcript('slow'))[0].leaseExpiresAt > turn.leaseExpiresAt;
  };
  working(t, { slots: 2, leaseMs: 2000, handle });
  await append('slow', 1);
  await inorder.reaches('slow', { appliedSeq: 1 });
  assert.deepEqual([attempts, (await transcript('slow'))[0].reply], [[1], true]);
});

test('an error fails the attempt, and a TurnFailure says what comes next', async (t) => {
  const handle = ({ conversationId, attempt }) => {
    if (conversationId === 'later') throw new TurnFailure('busy', { retryAfterMs: 3_600_000.5 });
    if (conversationId === 'never') throw new TurnFailure('poison', { permanent: true });
    if (attempt === 1) throw new Error('😀'.repeat(100_000));
  };
  const { errors } = working(t, { handle });
  for (const id of ['later', 'never', 'again']) await append(id, 1);
  const later = await inorder.reaches('later', { state: 'retrying' });
  assert.ok(Date.parse(later.turn.nextAttemptAt) - Date.parse(later.turn.updatedAt) > 3_000_000);
  const never = await inorder.reaches('never', { state: 'failed' });
  assert.deepEqual([never.turn.attempt, never.turn.lastError], [1, 'poison']);
  await inorder.reaches('again', { appliedSeq: 1 });
  assert.equal((await transcript('again'))[0].attempt, 2);
  assert.equal(errors.length, 3);
});

test('a failed send is repeated with the committed reply, before the next turn', async (t) => {
  const steps = [];
  working(t, {
    slots: 2,
    handle({ messages: [{ body }] }) {
      steps.push(`handle ${body}`);
      return body === 'a' ? 'A' : undefined;
    },
    send(reply, { attempt }) {
      steps.push(`send ${reply}`);
      if (attempt === 1) throw new Error('carrier down');
    },
  });
  await append('outward', 'a', 'b');
  await inorder.reaches('outward', { appliedSeq: 2 });
  assert.deepEqual(steps, ['handle a', 'send A', 'send A', 'handle b', 'send undefined', 'send null']);
});

test('a reply that cannot be stored ends the turn without it, and the handler does not run again', async (t) => {
  const replies = {
    large: 'x'.repeat(120_000),
    huge: 'x'.repeat(2_000_000),
    deep: JSON.parse('['.repeat(65) + ']'.repeat(65)),
    bigint: 1n,
  };
  const calls = [];
  const handle = ({ conversationId }) => {
    calls.push(conversationId);
    return replies[conversationId];
  };
  const { errors } = working(t, { handle });
  for (const id of Object.keys(replies)) {
    await append(id, 1);
    await inorder.reaches(id, { appliedSeq: 1 });
    const [{ status, reply, lastError }] = await transcript(id);
    assert.deepEqual([status, reply], ['done', null]);
    assert.match(lastError, /^No reply was kept\. `reply`/);
  }
  assert.deepEqual(calls, Object.keys(replies));
  assert.deepEqual(
    errors.map(({ field }) => field),
    Array(4).fill('reply'),
  );
});

test('a reply that cannot be stored is still sent, and if that fails there is no empty second send', async (t) => {
  const sent = [];
  const send = (reply, { conversationId }) => {
    sent.push(reply.length);
    if (conversationId === 'unsent') throw new Error('carrier down');
  };
  working(t, { handle: () => 'x'.repeat(200_000), send });
  for (const id of ['sent', 'unsent']) await append(id, 1);
  await inorder.reaches('sent', { appliedSeq: 1 });
  const { turn } = await inorder.reaches('unsent', { state: 'failed' });
  assert.match(turn.lastError, /no reply was kept.*over 120000 bytes.*carrier down/);
  assert.deepEqual(sent, [200_000, 200_000]);
});

test('a worker that is overtaken is told, and sends nothing', async (t) => {
  let cutOff = true;
  const flaky = meddledClientOf(
    inorder,
    (path, forward) => (cutOff && path.endsWith('/heartbeat') ? Promise.reject(new TypeError('offline')) : forward()),
    { retries: 0 },
  );
  const started = gate();
  const sent = [];
  const handle = async (_turn, { signal }) => {
    started.open();
    await once(signal, 'abort');
    return 'stale';
  };
  const { errors } = working(t, { leaseMs: 1000, handle, send: (reply) => sent.push(reply) }, flaky);
  await append('overtaken', 1);
  await started.opened;
  const rival = await until(async () => (await client.claim({ waitMs: 1000 }))[0]);
  await client.complete(rival, 'fresh');
  cutOff = false;
  await until(() => errors.length > 0);
  assert.deepEqual([errors[0].code, sent], ['turn_settled', []]);
  assert.equal((await transcript('overtaken'))[0].reply, 'fresh');
});

test('a stop finishes the turn in hand and takes no other', async (t) => {
  const [started, release] = [gate(), gate()];
  const handle = async (_turn, { signal }) => {
    started.open();
    await release.opened;
    return signal.aborted;
  };
  await append('stopping', 1, 2);
  const { stop, ended } = working(t, { handle });
  await started.opened;
  stop();
  release.open();
  await ended;
  assert.deepEqual(
    (await transcript('stopping')).map(({ status, reply }) => [status, reply]),
    [['done', false]],
  );
  await client.complete((await client.claim())[0]);
});

test('a stop handles the turn that its last claim brings', async (t) => {
  const { stop, ended } = working(t, { waitMs: 25_000, handle: () => 'just in time' });
  stop();
  await append('last claim', 1);
  await ended;
  assert.equal((await transcript('last claim'))[0].reply, 'just in time');
});

test('it rides out lost claims and lost answers', async (t) => {
  const lost = new Set();
  const flaky = meddledClientOf(inorder, async (path, forward) => {
    const action = path.split('/').at(-1);
    if (lost.has(action)) return forward();
    lost.add(action);
    if (action !== 'claim') await forward();
    throw new TypeError('connection reset');
  });
  const sent = [];
  const { errors, stop, ended } = working(t, { handle: () => 'once', send: (reply) => sent.push(reply) }, flaky);
  await append('outage', 1);
  await inorder.reaches('outage', { appliedSeq: 1 });
  stop();
  await ended;
  assert.deepEqual([[...lost], sent], [['claim', 'commit', 'complete'], ['once']]);
  assert.deepEqual(
    errors.map(({ code }) => code),
    ['unreachable'],
  );
});

test('it throws where waiting cannot help', async () => {
  await assert.rejects(clientOf(inorder, { token: TOKENS.read }).work({ handle() {} }), { code: 'forbidden' });
  await assert.rejects(client.work({ slots: 0, handle() {} }), /slots/);
});
