import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { assertProblem, pick, range, startInorderFor, TIME, until } from '../support/index.mjs';

const SWEEP = { SWEEP_INTERVAL: '100ms' };

/** Alerts are global, so each test has a runtime of its own. */
const start = (t, settings) =>
  startInorderFor(t, { alerts: true, probe: true, settings: { ...SWEEP, CANARY_INTERVAL: '0', ...settings } });

async function sweeps({ probe }, count = 3) {
  const { d1RoundTrips } = await probe.counts();
  await until(async () => (await probe.counts()).d1RoundTrips >= d1RoundTrips + 2 * count);
}

const ofKind = (inorder, kind) => inorder.api.list('/v1/alerts', { kind });
const posted = (inorder) => inorder.alerts.calls.flatMap(({ payload }) => payload.data);
const stray = (n) => ({ conversationId: `stray-${n}`, seq: 1, stray: true });

describe('kinds', () => {
  test('a gap, a late message, a failed turn and a reject each raise one alert, which can be acknowledged', async (t) => {
    const inorder = await start(t, { ON_GAP: 'skip', GAP_TIMEOUT: '50ms', RETRY_DELAYS: 'none' });
    const { api } = inorder;
    await api.append('gapped', 'b', { seq: 2 });
    await inorder.reaches('gapped', { appliedSeq: 2 });
    await api.append('gapped', 'a', { seq: 1 });
    inorder.handler.on('failing', () => ({ status: 500 }));
    await api.append('failing');
    await inorder.reaches('failing', { state: 'failed' });
    await inorder.queue.send(stray(1));
    await inorder.listed('/v1/rejects');
    await sweeps(inorder);

    const alerts = await api.list('/v1/alerts', { order: 'oldest' });
    assert.deepEqual(
      alerts.map(({ kind }) => kind),
      ['gap', 'late', 'turn_failed', 'reject'],
    );
    assert.deepEqual(
      alerts.slice(0, 3).map(({ conversationId }) => conversationId),
      ['gapped', 'gapped', 'failing'],
    );
    for (const alert of alerts) {
      assert.match(alert.raisedAt, TIME);
      assert.match(alert.text, /\w+ \w+/);
      assert.equal(alert.acknowledgedAt, null);
    }

    const { acknowledgedAt } = await api.act(`/v1/alerts/${alerts[0].id}/ack`);
    assert.match(acknowledgedAt, TIME);
    assert.equal((await api.act(`/v1/alerts/${alerts[0].id}/ack`)).acknowledgedAt, acknowledgedAt);
    assert.equal((await api.list('/v1/alerts', { acknowledged: false })).length, 3);
    assert.equal((await api.act('/v1/alerts/ack')).count, 3);
    assert.equal((await api.read('/v1/stats')).unacknowledgedAlerts, 0);
    assertProblem(await api.post('/v1/alerts/999999/ack'), 404, 'not_found');
  });

  test('storage alerts once, at 80% of its limit', async (t) => {
    const inorder = await start(t, { STORAGE_LIMIT: '2MB' });
    const { api } = inorder;
    async function growTo(bytes) {
      while ((await api.read('/v1/stats')).storageBytes < bytes)
        await api.append('big', 'x'.repeat(50_000), { deliver: false });
      await sweeps(inorder);
    }

    await growTo(1_400_000);
    assert.deepEqual(await ofKind(inorder, 'storage'), []);
    await growTo(1_700_000);
    await inorder.listed('/v1/alerts', { kind: 'storage' });
    await growTo(1_720_000);
    assert.equal((await ofKind(inorder, 'storage')).length, 1);
  });
});

describe('posting', () => {
  test('the first alert is posted at once, and a storm after it is gathered into a post 10 s later', async (t) => {
    const inorder = await start(t, { GAP_TIMEOUT: '10ms' });
    const { alerts, api } = inorder;
    await inorder.queue.send(stray(0));
    const { payload } = await until(() => alerts.calls[0]);
    assert.deepEqual(pick(payload, 'type', 'data'), { type: 'alerts', data: await api.list('/v1/alerts') });
    assert.match(payload.timestamp, TIME);
    assert.ok(payload.text.includes(payload.data[0].text));

    await api.appendAll(range(1, 60).map((n) => ({ conversationId: `<!channel> ${n}`, seq: 2 })));
    await until(async () => (await ofKind(inorder, 'gap')).length === 60);
    await inorder.probe.advanceClock(10_000);
    await until(() => posted(inorder).length >= 61);

    assert.equal(new Set(posted(inorder).map(({ id }) => id)).size, posted(inorder).length);
    const times = alerts.calls.map((call) => Date.parse(call.payload.timestamp));
    for (const i of range(1, times.length - 1)) assert.ok(times[i] - times[i - 1] >= 10_000, `${times}`);
    // A chat webhook shows the summary as it is, so it must be short, and an id must not page a whole channel.
    const { text } = alerts.calls.at(-1).payload;
    assert.ok(text.length < 4000, text);
    assert.doesNotMatch(text, /<!channel>/);
  });

  test('a post that fails is tried again, after a restart too, until it is taken', async (t) => {
    const inorder = await start(t);
    const { alerts, probe } = inorder;
    alerts.respond = () => ({ status: alerts.calls.length < 3 ? 500 : 200 });
    await inorder.queue.send(stray(1));
    await until(() => alerts.calls[0]?.endedAt);
    await inorder.restart();
    await until(async () => {
      await probe.advanceClock(5000);
      await sweeps(inorder, 1);
      return alerts.calls.length >= 3;
    });

    await sweeps(inorder);
    await probe.advanceClock(60_000);
    await sweeps(inorder);
    const [{ id }] = await inorder.api.list('/v1/alerts');
    assert.deepEqual(
      posted(inorder).map((alert) => alert.id),
      [id, id, id],
    );
  });

  test('an alert endpoint that hangs holds up no turn', async (t) => {
    const inorder = await start(t);
    inorder.alerts.respond = () => new Promise(() => {});
    await inorder.queue.send(stray(1));
    await until(() => inorder.alerts.calls.length === 1);
    await inorder.flush();
    assert.equal(inorder.alerts.calls.length, 1);
  });
});

test('old alerts and chart data are dropped', async (t) => {
  const settings = { RETENTION: '7d', SWEEP_INTERVAL: '100ms', CANARY_INTERVAL: '0' };
  const own = await startInorderFor(t, { probe: true, settings });
  const { api, probe } = own;
  const minutesCharted = async () => (await own.sql('SELECT count(*) AS n FROM inorder_totals'))[0].n;
  for (const seq of range(1, 3)) {
    await own.queue.send({ conversationId: 'c', seq, stray: true });
    await until(async () => (await api.read('/v1/stats')).totals.rejects === seq);
    await probe.advanceClock(60_000);
  }
  assert.ok((await minutesCharted()) > 2);

  assert.ok((await api.list('/v1/alerts')).length > 0);
  await api.act('/v1/alerts/ack');
  await probe.advanceClock(400 * 86_400_000);
  await until(async () => (await api.list('/v1/alerts', { acknowledged: true })).length === 0);
  await until(async () => (await minutesCharted()) <= 2);
});
