// A handler that is down, or asks for time, costs no attempts and needs no operator.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import {
  FULL_SIZE,
  numbered,
  pathOf,
  pick,
  range,
  startInorder,
  startInorderFor,
  tally,
  until,
} from '../support/index.mjs';

const MINUTE = 60_000;
const oneEach = (ids) => ids.map((conversationId) => ({ conversationId }));
const streamOf = async ({ api }) => (await api.read('/v1/streams')).items[0];
const untilHeld = (inorder) => inorder.listed('/v1/alerts', {}, ({ kind }) => kind === 'outage');

test('conversations come through a two-hour outage in order, with one alert and no operator', async (t) => {
  const settings = { TURN_MAX_MESSAGES: '1', SWEEP_INTERVAL: '200ms', CANARY_INTERVAL: '0' };
  const inorder = await startInorderFor(t, { probe: true, settings });
  const { api, handler, probe } = inorder;
  const ids = numbered('c', FULL_SIZE ? 3000 : 200);
  handler.respond = () => ({ status: 503 });
  await api.appendAll(oneEach([...ids, ...ids]));
  await untilHeld(inorder);
  assert.equal((await streamOf(inorder)).state, 'held');

  const started = Date.now();
  for (let minutes = 0; minutes < 120; minutes += 10) {
    await until(async () => (await api.read('/v1/stats')).running === 0);
    const calls = handler.calls.length;
    await probe.advanceClock(10 * MINUTE);
    await until(() => handler.calls.length > calls);
  }
  const refused = handler.calls.length;
  t.diagnostic(`${refused} calls were refused, for ${ids.length} conversations`);
  // Up to two rounds of 32 slots before the hold, then a probe for each step and each second.
  assert.ok(refused <= 2 * 32 + 10 + 12 + (Date.now() - started) / 1000, `${refused} calls`);

  handler.respond = () => {};
  await inorder.drained({ timeoutMs: 180_000 });
  const served = Object.groupBy(
    handler.calls.filter(({ status }) => status === 200),
    ({ turn }) => turn.conversationId,
  );
  assert.deepEqual(tally(ids.map((id) => served[id].map(({ turn }) => turn.messages[0].seq))), { '1,2': ids.length });
  assert.equal((await streamOf(inorder)).state, 'active');
  assert.deepEqual(await inorder.alertKinds(), ['outage']);
});

test('a hold outlives a restart, and after OUTAGE_PATIENCE attempts count again', async (t) => {
  const settings = { OUTAGE_PATIENCE: '1h', RETRY_DELAYS: '50ms,50ms', SWEEP_INTERVAL: '200ms' };
  const inorder = await startInorderFor(t, { probe: true, settings });
  const { api, handler, probe } = inorder;
  handler.respond = () => ({ hangUp: true });
  await api.appendAll(oneEach(numbered('c', 20)));
  await untilHeld(inorder);

  await inorder.restart();
  assert.equal((await streamOf(inorder)).state, 'held');
  assert.equal((await api.read('/v1/stats')).failedTurns, 0);
  await probe.advanceClock(61 * MINUTE);
  await until(async () => (await api.read('/v1/stats')).failedTurns === 20);
  assert.deepEqual(await inorder.alertKinds({ kind: 'outage' }), ['outage']);
});

test('an ordinary error in many conversations still climbs the ladder and fails', async (t) => {
  const inorder = await startInorderFor(t, { settings: { RETRY_DELAYS: '10ms' } });
  inorder.handler.respond = () => ({ status: 500 });
  await inorder.api.appendAll(oneEach(numbered('c', 20)));
  await until(async () => (await inorder.api.read('/v1/stats')).failedTurns === 20);
  assert.equal(inorder.handler.calls.length, 40);
  assert.deepEqual(await inorder.alertKinds({ kind: 'outage' }), []);
});

describe('asking for time', { concurrency: true }, async () => {
  const inorder = await startInorder({ settings: { RETRY_DELAYS: '1m,1m', OUTAGE_PATIENCE: '0' } });
  after(() => inorder.stop());

  for (const header of ['1', '0', 'Thu, 01 Jan 2015 00:00:00 GMT']) {
    test(`429 with Retry-After: ${header}, more often than the ladder has steps, does not fail the turn`, async () => {
      const { handler } = inorder;
      const refusal = { status: 429, headers: { 'retry-after': header } };
      handler.on(header, () => (handler.turns(header).length <= 4 ? refusal : {}));
      await inorder.api.append(header);
      await inorder.reaches(header, { appliedSeq: 1 }, { timeoutMs: 15_000 });
      const [, , third, fourth, fifth] = handler.callsFor(header);
      assert.ok(fourth.startedAt - third.endedAt >= 1000 && fifth.startedAt - fourth.endedAt >= 1000);
    });
  }
});

test('RETRY_DELAYS can end in forever', async (t) => {
  const inorder = await startInorderFor(t, { settings: { RETRY_DELAYS: '10ms,forever' } });
  inorder.handler.respond = ({ attempt }) => ({ status: attempt < 4 ? 500 : 200 });
  await inorder.api.append('c');
  await inorder.reaches('c', { appliedSeq: 1 }, { timeoutMs: 15_000 });
  assert.equal(inorder.handler.calls.length, 4);
});

describe('poison', () => {
  const choke = ({ messages }) => ({ status: messages.some(({ body }) => body === 'poison') ? 500 : 200 });

  test('a turn that was skipped on purpose is left out of retry-all and of the count', async (t) => {
    const inorder = await startInorderFor(t, { settings: { RETRY_DELAYS: 'none' } });
    const { api, handler } = inorder;
    handler.respond = choke;
    await api.append('c', 'poison');
    const { turn } = await inorder.reaches('c', { state: 'failed' });
    await api.act(`/v1/turns/${turn.id}/skip`);
    const skipped = await api.read(`/v1/turns/${turn.id}`);

    assert.equal((await api.act('/v1/turns/retry', { status: 'failed' })).count, 0);
    assert.deepEqual(pick(skipped, 'status', 'dismissed'), { status: 'failed', dismissed: true });
    assert.equal((await api.read('/v1/stats')).failedTurns, 0);
    assert.equal((await api.list('/v1/turns', { status: 'failed', dismissed: true })).length, 1);

    handler.respond = () => {};
    await api.act(`/v1/turns/${turn.id}/retry`);
    await until(async () => (await api.read(`/v1/turns/${turn.id}`)).status === 'done');
  });

  test('with SPLIT_AFTER, only the poison of five messages is given up', async (t) => {
    const inorder = await startInorderFor(t, {
      settings: { SPLIT_AFTER: '2', RETRY_DELAYS: '10ms,10ms', ON_FAILURE: 'skip' },
    });
    inorder.handler.respond = choke;
    await inorder.api.appendAll(range(1, 5).map((n) => ({ conversationId: 'c', body: n === 3 ? 'poison' : n })));
    await inorder.reaches('c', { appliedSeq: 5, state: 'idle' });
    assert.deepEqual(
      (await inorder.api.list(pathOf('c', '/messages'))).map(({ status }) => status),
      ['applied', 'applied', 'failed', 'applied', 'applied'],
    );
  });
});

test('eight long polls whose workers have left cost a turn one lease at most', async (t) => {
  const inorder = await startInorderFor(t, { probe: true, delivery: 'pull' });
  const { api, probe } = inorder;
  await api.act('/v1/turns/claim');
  await probe.reset();
  const polls = range(1, 8).map(() => api.open('POST', '/v1/turns/claim'));
  for (const { request } of polls) request.end(JSON.stringify({ waitMs: 25_000, leaseMs: 300 }));
  await until(async () => (await probe.counts()).objectRequests >= 8);
  for (const { request } of polls) request.destroy();
  await Promise.allSettled(polls.map(({ response }) => response));

  await api.append('c');
  const appended = Date.now();
  // Long enough for the abandoned polls to use up every attempt, if they could.
  await until(() => Date.now() > appended + 8 * 300);
  const { turns } = await api.act('/v1/turns/claim', { waitMs: 5000 });
  assert.ok(turns[0]?.attempt <= 2, JSON.stringify(await api.conversation('c')));
});
