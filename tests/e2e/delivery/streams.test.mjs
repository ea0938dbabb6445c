// Each stream has its own rules, handler and slots, and none delays another.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import {
  assertProblem,
  costOfLoneMessage,
  gate,
  numbered,
  pick,
  SIGNING_SECRET,
  startInorder,
  startInorderFor,
  TOKENS,
  until,
} from '../support/index.mjs';

const oneEach = (ids) => ids.map((conversationId) => ({ conversationId }));
const streamNamed = async ({ api }, name) => (await api.list('/v1/streams')).find((stream) => stream.name === name);

describe('one installation, several workloads', async () => {
  const inorder = await startInorder({
    handlerBindings: ['ORDERS'],
    settings: {
      ON_GAP: 'skip', GAP_TIMEOUT: '200ms',
      PULL_TOKEN: 'pull-42d1',
      INORDER_STREAMS: {
        orders: { onGap: 'block', handlerBinding: 'ORDERS' },
        chat: { prefix: 'sms:', turnQuiet: '1h', turnWindow: '2h' },
        jobs: { pull: true },
        reports: { pull: true },
        batch: {},
        flaky: { retryDelays: '1h' },
        paced: { turnRate: '10/s' },
        broken: { concurrency: 'many' },
      },
    },
  });
  after(() => inorder.stop());
  const { api, handler } = inorder;

  test('orders block on a gap and go to their own handler, while the default skips and chat waits', async () => {
    await api.append('sms:1', 'hello');
    await inorder.queue.send(
      ['orders:1', 'plain'].flatMap((conversationId) => [1, 3].map((seq) => ({ conversationId, seq }))),
    );
    await inorder.reaches('plain', { appliedSeq: 3, stream: 'default' });
    await inorder.reaches('orders:1', { appliedSeq: 1, state: 'gap', stream: 'orders' });
    await inorder.reaches('sms:1', { appliedSeq: 0, state: 'ready', stream: 'chat' });

    const [{ path, turn }] = handler.callsFor('orders:1');
    assert.deepEqual([path, turn.stream], ['/ORDERS', 'orders']);
    for (const list of ['/v1/conversations', '/v1/gaps', '/v1/alerts']) {
      const items = await api.list(list, { stream: 'orders' });
      assert.deepEqual(
        items.map(({ conversationId }) => conversationId),
        ['orders:1'],
        list,
      );
    }
    assert.equal((await api.read('/v1/stats?stream=chat')).backlog, 1);
    assert.match((await api.get('/metrics')).text, /stream="chat"\S* 1\b/);
  });

  test('GET /v1/streams gives the settings in force, and no secret', async () => {
    const { prefix, state, settings } = await streamNamed(inorder, 'chat');
    assert.deepEqual([prefix, state, settings.onGap], ['sms:', 'active', 'skip']);
    assert.equal((await streamNamed(inorder, 'orders')).settings.onGap, 'block');
    const { text } = await api.get('/v1/streams');
    for (const secret of [SIGNING_SECRET, TOKENS.admin]) assert.ok(!text.includes(secret));
  });

  test('a claim takes from the stream that it names, or from every pulled one', async () => {
    const worker = api.as('pull-42d1');
    const claim = async (options) =>
      (await worker.act('/v1/turns/claim', { max: 10, waitMs: 25_000, ...options })).turns;
    await api.appendAll(oneEach(['jobs:1', 'reports:1']));
    assert.deepEqual(
      (await claim({ stream: 'reports' })).map(({ conversationId }) => conversationId),
      ['reports:1'],
    );
    await api.append('reports:2');
    const turns = await claim();
    assert.deepEqual(turns.map(({ conversationId }) => conversationId).sort(), ['jobs:1', 'reports:2']);

    await worker.act(`/v1/turns/${turns[0].id}/complete`, { token: turns[0].token });
    assertProblem(await worker.post('/v1/turns/claim', { stream: 'orders' }), 409, 'push_mode');
    assertProblem(await worker.get('/v1/stats'), 403, 'forbidden');
  });

  test('a paused stream takes appends, and delivers them once it is resumed', async () => {
    await api.act('/v1/streams/batch/pause');
    await api.append('batch:1');
    await inorder.flush();
    assert.deepEqual(handler.seqs('batch:1'), []);
    assert.deepEqual(pick(await streamNamed(inorder, 'batch'), 'state', 'backlog'), { state: 'paused', backlog: 1 });
    await api.act('/v1/streams/batch/resume');
    await inorder.reaches('batch:1', { appliedSeq: 1 });
  });

  test('an outage holds only its own stream', async () => {
    const ids = numbered('flaky:', 12);
    for (const id of ids) handler.on(id, () => ({ status: 502 }));
    await api.appendAll(oneEach(ids));
    await until(async () => (await streamNamed(inorder, 'flaky')).state === 'held');
    await inorder.flush();
    assert.equal((await streamNamed(inorder, 'default')).state, 'active');

    for (const id of ids) handler.on(id, () => {});
    await api.append('flaky:new');
    await until(async () => (await streamNamed(inorder, 'flaky')).state === 'active');
  });

  test('TURN_RATE paces attempts, and waiting for it costs none', async () => {
    const ids = numbered('paced:', 12);
    const sent = Date.now();
    await api.appendAll(oneEach(ids));
    for (const id of ids) await inorder.reaches(id, { appliedSeq: 1 });
    const calls = handler.calls.filter(({ turn }) => turn.stream === 'paced');
    assert.deepEqual(
      calls.map(({ turn }) => turn.attempt),
      Array(12).fill(1),
    );
    for (const [i, { startedAt }] of calls.entries())
      assert.ok(startedAt - sent >= (i - 1) * 100, `call ${i} was early`);
  });

  test('a bad setting stops only its own stream, and is named with it', async () => {
    await api.append('broken:1');
    await inorder.flush();
    assert.deepEqual(handler.seqs('broken:1'), []);
    assert.match((await streamNamed(inorder, 'broken')).fault, /concurrency/i);
    assert.match(assertProblem(await api.get('/healthz'), 503, 'misconfigured').detail, /broken/);
  });
});

test('adding, changing and removing a stream applies to conversations that are waiting, and strands none', async (t) => {
  const inorder = await startInorderFor(t, { settings: { TURN_QUIET: '1h', TURN_WINDOW: '2h' } });
  const { api, handler } = inorder;
  const withStreams = (streams) => inorder.restart({ INORDER_STREAMS: streams && JSON.stringify(streams) });
  await api.appendAll(oneEach(['added:1', 'moved:1', 'removed:1']));

  await withStreams({ added: { turnQuiet: '0' }, moved: { pull: true }, removed: { pull: true } });
  await inorder.reaches('added:1', { appliedSeq: 1, stream: 'added' });
  await withStreams({ renamed: { prefix: 'moved:', turnQuiet: '0' }, removed: { pull: true } });
  await inorder.reaches('moved:1', { appliedSeq: 1, stream: 'renamed' });
  await inorder.restart({ INORDER_STREAMS: undefined, TURN_QUIET: undefined });
  await inorder.reaches('removed:1', { appliedSeq: 1, stream: 'default' });
  assert.deepEqual(
    handler.calls.map(({ turn }) => turn.stream),
    ['added', 'renamed', 'default'],
  );
});

describe('what one stream costs another', () => {
  const QUIET = { SWEEP_INTERVAL: '1h', CANARY_INTERVAL: '0', LEASE: '10m' };

  test("5,000 waiting turns of a slow stream add no rows read, and no round, to another stream's message", async (t) => {
    const INORDER_STREAMS = { slow: { concurrency: 4 }, fast: {} };
    const inorder = await startInorderFor(t, { probe: true, settings: { ...QUIET, INORDER_STREAMS } });
    inorder.handler.respond = ({ stream }) => (stream === 'slow' ? gate().opened : {});
    const alone = await costOfLoneMessage(inorder, 'fast:1');
    await inorder.api.appendAll(oneEach(numbered('slow:', 5000)));
    await until(async () => (await streamNamed(inorder, 'slow')).running === 4);
    const beside = await costOfLoneMessage(inorder, 'fast:2');

    t.diagnostic(
      `rows read ${alone.rowsRead} and ${beside.rowsRead}; trips ${alone.d1RoundTrips} and ${beside.d1RoundTrips}`,
    );
    // A seek that finds an index entry counts a row where a seek in an empty range does not.
    assert.ok(beside.rowsRead <= alone.rowsRead + 10);
    assert.ok(beside.d1RoundTrips <= alone.d1RoundTrips);
    assert.equal(inorder.handler.calls.filter(({ turn }) => turn.stream === 'slow').length, 4);
  });

  test('32 idle streams add no round trip', async (t) => {
    const inorder = await startInorderFor(t, { probe: true, settings: QUIET });
    const without = await costOfLoneMessage(inorder, 'before');
    await inorder.restart({ INORDER_STREAMS: Object.fromEntries(numbered('s', 32).map((name) => [name, {}])) });
    assert.equal((await inorder.api.list('/v1/streams')).length, 33);
    const among = await costOfLoneMessage(inorder, 'after');

    t.diagnostic(
      `rows read ${without.rowsRead} and ${among.rowsRead}; trips ${without.d1RoundTrips} and ${among.d1RoundTrips}`,
    );
    assert.deepEqual(pick(among, 'd1RoundTrips', 'rowsWritten'), pick(without, 'd1RoundTrips', 'rowsWritten'));
  });
});
