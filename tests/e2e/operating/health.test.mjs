import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { assertProblem, range, SIGNING_SECRET, startInorder, startInorderFor, until } from '../support/index.mjs';

const health = (inorder) => inorder.api.as().get('/healthz');

describe('settings', async () => {
  const inorder = await startInorder({ settings: { SWEEP_INTERVAL: '100ms' } });
  after(() => inorder.stop());
  const { api, handler } = inorder;

  test('a sound install is healthy', async () => {
    const { status, body } = await health(inorder);
    assert.deepEqual([status, body], [200, { status: 'ok' }]);
  });

  const bad = [
    ['GAP_TIMEOUT', '30 fortnights', undefined],
    ['SIGNING_SECRET', undefined, SIGNING_SECRET],
    ['SIGNING_SECRET', 'hunter2', SIGNING_SECRET],
  ];
  for (const [name, value, good] of bad) {
    test(`${name}=${value} is named by /healthz and stops dispatch, while messages are still stored`, async () => {
      const [posted, queued] = [`posted ${name} ${value}`, `queued ${name} ${value}`];
      await inorder.restart({ [name]: value });
      await api.append(posted);
      await inorder.queue.send({ conversationId: queued, seq: 1 });
      await inorder.reaches(queued, { backlog: 1 });
      const response = await health(inorder);
      assert.match(assertProblem(response, 503, 'misconfigured').detail, new RegExp(name));
      assert.doesNotMatch(response.text, /hunter2/);
      assert.deepEqual([...handler.turns(posted), ...handler.turns(queued)], []);

      await inorder.restart({ [name]: good });
      for (const id of [posted, queued]) await inorder.reaches(id, { appliedSeq: 1 });
    });
  }

  test('numbers may be given as numbers, as wrangler.toml allows', async (t) => {
    await inorder.restart({ CONCURRENCY: 8, RETENTION: 0, TURN_MAX_MESSAGES: 1 });
    t.after(() => inorder.restart({ CONCURRENCY: undefined, RETENTION: undefined, TURN_MAX_MESSAGES: undefined }));
    assert.equal((await health(inorder)).status, 200);
    await api.appendAll([{ conversationId: 'numbers' }, { conversationId: 'numbers' }]);
    await inorder.reaches('numbers', { appliedSeq: 2 });
    assert.deepEqual(handler.seqsByTurn('numbers'), [[1], [2]]);
  });

  test('the cron trigger starts a dispatcher that has no alarm', async () => {
    await inorder.restart({ CONCURRENCY: 'none' });
    await api.append('cron');
    await inorder.kill();
    inorder.wipeObjects();
    await inorder.restart({ CONCURRENCY: undefined });
    await (await inorder.miniflare.getWorker()).scheduled({ cron: '* * * * *' });
    await until(() => handler.turns('cron').length === 1);
  });
});

test('a database without the migrations is reported as such', async (t) => {
  const inorder = await startInorderFor(t, { migrationDirs: [] });
  assert.match(assertProblem(await health(inorder), 503, 'not_migrated').detail, /migrations/);
  assert.equal((await inorder.api.post('/v1/messages', { conversationId: 'c' })).status, 503);
});

describe('the canary', () => {
  async function start(t) {
    const inorder = await startInorderFor(t, {
      probe: true,
      settings: { CANARY_INTERVAL: '1m', SWEEP_INTERVAL: '100ms' },
    });
    const { api, probe } = inorder;
    return { inorder, api, probe, canary: async () => (await api.read('/v1/stats')).canary };
  }

  test('travels the queue, and no handler and no list sees it', async (t) => {
    const { inorder, api, probe, canary } = await start(t);
    await until(async () => (await canary()).status === 'ok');
    assert.ok((await probe.counts()).queueMessagesReceived > 0);
    assert.deepEqual(inorder.handler.calls, []);
    for (const list of ['conversations', 'gaps', 'rejects', 'alerts'])
      assert.deepEqual(await api.list(`/v1/${list}`), []);
  });

  test('a queue that loses everything turns /healthz to 503 and alerts once, until it mends', async (t) => {
    const { inorder, api, probe, canary } = await start(t);
    const minutesPass = (condition) =>
      until(async () => {
        await probe.advanceClock(20_000);
        return condition();
      });
    await until(async () => (await canary()).status === 'ok');
    await probe.inject('queue-swallows');
    await minutesPass(async () => (await health(inorder)).status === 503);
    assertProblem(await health(inorder), 503, 'canary_late');
    await probe.reset();
    await minutesPass(async () => (await probe.counts()).faultsInjected >= 3);
    assert.deepEqual(
      (await api.list('/v1/alerts')).map(({ kind }) => kind),
      ['canary'],
    );
    assert.equal((await canary()).status, 'late');

    await probe.heal();
    await minutesPass(async () => (await health(inorder)).status === 200);
  });

  test('CANARY_INTERVAL=0 turns it off', async (t) => {
    const { inorder, probe, canary } = await start(t);
    await until(async () => (await canary()).status === 'ok');
    await inorder.restart({ CANARY_INTERVAL: '0' });
    await probe.advanceClock(86_400_000);
    assert.equal((await canary()).status, 'off');
    await until(async () => (await probe.counts()).d1RoundTrips > 5);
    assert.equal((await probe.counts()).queueSends, 0);
    assert.equal((await health(inorder)).status, 200);
  });
});

test('a flood of health checks reaches D1 and the dispatcher at most once a second', async (t) => {
  const { api, probe } = await startInorderFor(t, { probe: true, settings: { CANARY_INTERVAL: '0' } });
  await api.read('/v1/stats');
  await probe.delayDatabase(100);
  await probe.reset();
  const began = Date.now();
  for (const _ of range(1, 3)) await Promise.all(range(1, 100).map(() => api.as().read('/healthz')));
  const checks = Math.ceil((Date.now() - began) / 1000);
  const { d1RoundTrips, objectRequests } = await probe.counts();
  t.diagnostic(`${d1RoundTrips} trips to D1 and ${objectRequests} to the dispatcher, for 300 calls`);
  assert.ok(objectRequests >= 1 && objectRequests <= checks + 1);
  // A check takes two trips, and the dispatcher's first sweep may still be under way.
  assert.ok(d1RoundTrips <= 2 * checks + 25);
});
