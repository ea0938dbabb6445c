import assert from 'node:assert/strict';
import { after, afterEach, describe, test } from 'node:test';
import { assertProblem, pathOf, pick, range, startInorder, TIME, tally, until } from '../support/index.mjs';

const TURN_TIMEOUT_MS = 600_000;
const inorder = await startInorder({
  delivery: 'pull',
  probe: true,
  settings: { TURN_MAX_MESSAGES: '1', RETRY_DELAYS: '1h,1h', SWEEP_INTERVAL: '1h', CANARY_INTERVAL: '0' },
});
after(() => inorder.stop());
const { api, probe } = inorder;

const claim = async (options) => (await api.act('/v1/turns/claim', options)).turns;
const call = (action, { id, token }, fields) => api.post(`/v1/turns/${id}/${action}`, { token, ...fields });
const record = ({ id }) => api.read(`/v1/turns/${id}`);
const ok = (response) => assert.equal(response.status, 200, response.text);

// Whatever a test leaves waiting is erased, so the next turn offered is the one under test.
afterEach(async () => {
  const waiting = await api.list('/v1/conversations', { state: 'ready,running,retrying' });
  for (const { conversationId } of waiting) ok(await api.delete(pathOf(conversationId)));
});

async function claimOne(options) {
  const turns = await claim({ waitMs: 25_000, ...options });
  assert.equal(turns.length, 1);
  return turns[0];
}

async function start(id, options) {
  await api.append(id, 'question');
  return claimOne(options);
}

/** Two attempts at one turn: one whose lease has lapsed, and the current one. */
async function overtaken(id) {
  const lapsed = await start(id, { leaseMs: 100 });
  const current = await claimOne();
  assert.deepEqual(pick(current, 'id', 'attempt'), { id: lapsed.id, attempt: 2 });
  return [lapsed, current];
}

describe('claiming', () => {
  test('with nothing waiting, a claim is empty, at once or after its wait', async () => {
    assert.deepEqual(await claim(), []);
    const started = Date.now();
    assert.deepEqual(await claim({ waitMs: 300 }), []);
    assert.ok(Date.now() - started >= 300);
  });

  test('a claim takes one turn for five minutes by default, longest ready first', async () => {
    for (const id of ['c', 'a', 'b']) {
      await api.append(id, id);
      const appended = Date.now();
      await until(() => Date.now() > appended);
    }
    const first = await claim({ worker: 'laptop' });
    const rest = await claim({ max: 10 });
    assert.deepEqual(
      first.map(({ conversationId }) => conversationId),
      ['c'],
    );
    assert.deepEqual(
      rest.map(({ conversationId }) => conversationId),
      ['a', 'b'],
    );
    assert.ok(Math.abs(Date.parse(first[0].leaseExpiresAt) - Date.now() - 300_000) < 30_000);
    assert.deepEqual(pick(await record(first[0]), 'status', 'worker'), { status: 'running', worker: 'laptop' });
    for (const turn of [...first, ...rest]) ok(await call('complete', turn));
  });

  test('a waiting claim does not poll D1, and wakes when work arrives over HTTP or the queue', async () => {
    await claim({ waitMs: 1000 });
    await probe.reset();
    await claim({ waitMs: 2000 });
    const { d1RoundTrips } = await probe.counts();
    assert.ok(d1RoundTrips <= 3, `${d1RoundTrips} round trips`);

    const arrivals = [() => api.append('by-http'), () => inorder.queue.send({ conversationId: 'by-queue', seq: 1 })];
    for (const arrive of arrivals) {
      const waiting = claimOne();
      await claim({ waitMs: 100 });
      await arrive();
      ok(await call('complete', await waiting));
    }
  });

  test('a worker that hangs up while waiting takes no turn with it', async () => {
    const hangUp = api.postToAbandon('/v1/turns/claim', { waitMs: 25_000 });
    await claim({ waitMs: 300 });
    await hangUp();
    await claim({ waitMs: 300 });

    const turn = await start('orphan');
    assert.equal(turn.attempt, 1);
    ok(await call('complete', turn));
  });

  test('20 racing workers never hold one conversation twice', async () => {
    const ids = range(1, 10).map((n) => `shared-${n}`);
    await api.appendAll(range(1, 20).flatMap(() => ids.map((conversationId) => ({ conversationId }))));
    const held = new Set();
    const seen = Object.fromEntries(ids.map((id) => [id, []]));
    const deadline = Date.now() + 120_000;
    let remaining = 200;

    async function work(n) {
      while (remaining > 0 && Date.now() < deadline) {
        const turns = await claim({ max: 1 + (n % 3), waitMs: 200, worker: `w${n}` });
        for (const { conversationId, messages } of turns) {
          assert.ok(!held.has(conversationId), `${conversationId} is held twice`);
          held.add(conversationId);
          seen[conversationId].push(messages[0].seq);
        }
        for (const turn of turns) {
          ok(await call('heartbeat', turn));
          held.delete(turn.conversationId);
          ok(await call('complete', turn));
          remaining--;
        }
      }
    }
    await Promise.all(range(1, 20).map(work));
    for (const id of ids) assert.deepEqual(seen[id], range(1, 20));
  });
});

describe('leases', () => {
  test('a heartbeat extends the lease, but not past TURN_TIMEOUT', async () => {
    const turn = await start('beats', { leaseMs: 60_000 });
    const ceiling = Date.now() + TURN_TIMEOUT_MS;
    const { leaseExpiresAt } = (await call('heartbeat', turn, { leaseMs: 120_000 })).body;
    assert.match(leaseExpiresAt, TIME);
    assert.ok(leaseExpiresAt > turn.leaseExpiresAt);
    const capped = await call('heartbeat', turn, { leaseMs: 3_600_000 });
    assert.ok(Date.parse(capped.body.leaseExpiresAt) <= ceiling, capped.text);
    ok(await call('complete', turn));
  });

  test('a lapse is a failed attempt even when nobody claims, and the turn is offered again at once', async () => {
    const turn = await start('lapses', { leaseMs: 100 });
    await until(async () => (await record(turn)).status === 'retrying');
    assert.match((await record(turn)).lastError, /lease/i);
    assertProblem(await call('heartbeat', turn), 409, 'lease_lost');

    assert.equal((await claimOne({ leaseMs: 100 })).attempt, 2);
    assert.equal((await claimOne({ leaseMs: 100 })).attempt, 3);
    await inorder.reaches('lapses', { state: 'failed' });
    assertProblem(await call('complete', turn), 409, 'turn_settled');
  });

  test('only the current lease can heartbeat or fail', async () => {
    const [lapsed, current] = await overtaken('stale');
    assertProblem(await call('heartbeat', lapsed), 409, 'lease_lost');
    assertProblem(await call('fail', lapsed, { error: 'too late' }), 409, 'lease_lost');
    ok(await call('heartbeat', current));
    ok(await call('complete', current));
  });

  test('a token that was never issued for the turn is refused', async () => {
    const [mine, theirs] = [await start('mine'), await start('theirs')];
    for (const action of ['heartbeat', 'commit', 'complete', 'fail']) {
      for (const token of [theirs.token, 'made-up']) {
        assertProblem(await call(action, { id: mine.id, token }), 403, 'bad_token');
      }
      assertProblem(await call(action, { id: 'no-such-turn', token: mine.token }), 404, 'not_found');
    }
    for (const turn of [mine, theirs]) ok(await call('complete', turn));
  });
});

describe('finishing', () => {
  test('the first attempt to finish wins, even one whose lease has lapsed', async () => {
    const [lapsed, current] = await overtaken('slow');
    ok(await call('complete', lapsed, { reply: 'first' }));
    assertProblem(await call('complete', current, { reply: 'second' }), 409, 'turn_settled');
    assertProblem(await call('commit', current, { reply: 'second' }), 409, 'turn_settled');
    assertProblem(await call('heartbeat', current), 409, 'lease_lost');
    ok(await call('complete', lapsed, { reply: 'first' }));
    assert.deepEqual(pick(await record(lapsed), 'status', 'reply'), { status: 'done', reply: 'first' });
  });

  for (const action of ['complete', 'commit']) {
    test(`of two attempts that ${action} at once, exactly one wins`, async () => {
      const attempts = await overtaken(`photo-finish-${action}`);
      const answers = await Promise.all(attempts.map((turn) => call(action, turn, { reply: turn.attempt })));
      assert.deepEqual(tally(answers.map(({ status }) => status)), { 200: 1, 409: 1 });
      const winner = attempts[answers.findIndex(({ status }) => status === 200)];
      ok(await call('complete', winner));
      assert.equal((await record(winner)).reply, winner.attempt);
    });
  }

  test('a commit gives a lapsed winner the lease, so the next turn cannot overtake its send', async () => {
    const [lapsed, current] = await overtaken('sends');
    await api.append('sends', 'next');
    ok(await call('commit', lapsed, { reply: 'text' }));
    ok(await call('commit', lapsed, { reply: 'text' }));
    ok(await call('heartbeat', lapsed, { leaseMs: 60_000 }));
    assertProblem(await call('commit', current, { reply: 'other' }), 409, 'turn_settled');
    assertProblem(await call('complete', current), 409, 'turn_settled');
    assert.deepEqual(await claim(), []);

    ok(await call('complete', lapsed));
    assert.equal((await record(lapsed)).reply, 'text');
    ok(await call('complete', await claimOne()));
  });

  test('when a worker dies after its commit, the next attempt finds the reply and alone can complete', async () => {
    const died = await start('dies');
    assert.equal('reply' in died, false);
    ok(await call('commit', died, { reply: { text: 'hello' } }));
    ok(await call('heartbeat', died, { leaseMs: 100 }));

    const heir = await claimOne();
    assert.deepEqual(pick(heir, 'id', 'reply'), { id: died.id, reply: { text: 'hello' } });
    assertProblem(await call('complete', died), 409, 'turn_settled');
    ok(await call('complete', heir));
    assert.deepEqual(pick(await record(died), 'status', 'reply'), { status: 'done', reply: { text: 'hello' } });
  });

  test('a failure waits its place on the ladder, with up to 10% jitter, and keeps the error', async () => {
    const turn = await start('fails');
    const before = Date.now();
    ok(await call('fail', turn, { error: 'model is down' }));
    const { status, lastError, nextAttemptAt } = await record(turn);
    assert.deepEqual([status, lastError], ['retrying', 'model is down']);
    assert.ok(Date.parse(nextAttemptAt) >= before + 3_600_000 && Date.parse(nextAttemptAt) <= Date.now() + 3_960_000);
    assert.deepEqual(await claim(), []);
  });

  test('retryAfterMs replaces that wait', async () => {
    const turn = await start('later');
    const before = Date.now();
    ok(await call('fail', turn, { retryAfterMs: 300 }));
    const again = await claimOne();
    assert.ok(Date.now() - before >= 300);
    assert.deepEqual(pick(again, 'id', 'attempt'), { id: turn.id, attempt: 2 });
    ok(await call('complete', again));
  });

  test('a turn that has been erased cannot be finished', async () => {
    const turn = await start('erased');
    ok(await api.delete(pathOf('erased')));
    assertProblem(await call('commit', turn, { reply: 'private' }), 409, 'turn_settled');
    assertProblem(await call('complete', turn, { reply: 'private' }), 409, 'turn_settled');
  });
});
