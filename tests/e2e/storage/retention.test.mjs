import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { pathOf, range, startInorder, startInorderFor, until } from '../support/index.mjs';

const DAY_MS = 86_400_000;
const inorder = await startInorder({
  probe: true,
  delivery: 'binding',
  settings: {
    SIGNING_SECRET: undefined,
    RETENTION: '7d',
    SWEEP_INTERVAL: '100ms',
    ON_GAP: 'skip', GAP_TIMEOUT: '50ms',
    RETRY_DELAYS: 'none',
    ON_FAILURE: 'skip',
    CANARY_INTERVAL: '0',
  },
});
after(() => inorder.stop());
const { api, handler, probe } = inorder;

const kept = async (id) => (await api.list(pathOf(id, '/messages'))).map(({ seq, status }) => `${seq} ${status}`);
const turns = async (id) => (await api.list(pathOf(id, '/turns'))).map(({ status }) => status);

async function deliver(id, body, fields) {
  const { seq } = await api.append(id, body, fields);
  await inorder.reaches(id, { appliedSeq: seq });
}

// Everything is eight days old, but for one message of two days.
before(async () => {
  handler.on('failed', ({ messages }) => ({ status: messages[0].body === 'bad' ? 500 : 200 }));
  for (const body of ['good', 'bad', 'good']) await deliver('failed', body);
  await deliver('late', 'b', { seq: 2 });
  await api.append('late', 'a', { seq: 1 });
  await deliver('waiting', 'a');
  await api.act(pathOf('waiting', '/pause'));
  await api.append('waiting', 'b');
  await api.append('log', 'a', { deliver: false });
  await deliver('mixed', 'old', { idempotencyKey: 'k' });
  await api.appendAll(range(1, 12_000).map((seq) => ({ conversationId: 'bulk', seq })));
  await inorder.reaches('bulk', { appliedSeq: 12_000 }, { timeoutMs: 120_000 });

  await probe.advanceClock(6 * DAY_MS);
  await deliver('mixed', 'recent');
  assert.deepEqual(await kept('mixed'), ['1 applied', '2 applied']);

  await probe.reset();
  await probe.advanceClock(2 * DAY_MS);
  await until(async () => (await api.read(pathOf('bulk', '/messages?limit=1'))).items.length === 0);
});

test('applied messages and their turns are deleted at their age, in bounded steps', async () => {
  await until(async () => (await kept('mixed')).length === 1 && (await kept('log')).length === 0);
  await until(async () => (await turns('bulk')).length === 0);
  assert.deepEqual([await kept('mixed'), await turns('mixed')], [['2 applied'], ['done']]);
  const { rowsWritten, maxRowsWrittenPerBatch } = await probe.counts();
  assert.ok(rowsWritten >= 12_000 && maxRowsWrittenPerBatch < 12_000, `${maxRowsWrittenPerBatch} rows in one batch`);
});

test('what is waiting, failed or late is never touched', async () => {
  const expected = { waiting: ['2 waiting'], failed: ['2 failed'], late: ['1 late'] };
  for (const [id, messages] of Object.entries(expected)) {
    await until(async () => (await kept(id)).length <= 1, { what: `the applied messages of ${id} to go` });
    assert.deepEqual(await kept(id), messages);
  }
  assert.deepEqual(await turns('failed'), ['failed']);

  await api.act(pathOf('waiting', '/resume'));
  await api.act(pathOf('late', '/replay'), { fromSeq: 1, toSeq: 2 });
  await until(() => handler.seqs('late').length === 2 && handler.seqs('waiting').length === 2);
  assert.deepEqual(
    [handler.bodies('late'), handler.bodies('waiting')],
    [
      ['b', 'a'],
      ['a', 'b'],
    ],
  );
});

test('an expired seq is a duplicate whatever its body, and numbering goes on', async () => {
  assert.equal((await api.append('bulk', 'anything', { seq: 5 })).status, 'duplicate');
  assert.deepEqual(await kept('bulk'), []);
  assert.equal((await api.append('log', 'b')).seq, 2);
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
  await probe.advanceClock(400 * DAY_MS);
  await until(async () => (await api.list('/v1/alerts', { acknowledged: true })).length === 0);
  await until(async () => (await minutesCharted()) <= 2);
});
