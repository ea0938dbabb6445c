// Rows read by upkeep, as D1 counts them, and queue values that only the real runtime can carry.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startInorderFor, until } from '../support/index.mjs';

const upTo = (count) => `WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < ${count})`;

test('beside 50,000 stuck conversations, a sweep reads under 5,000 rows', async (t) => {
  const settings = { SWEEP_INTERVAL: '300ms', RETENTION: '30d', FORGET_AFTER: '90d' };
  const inorder = await startInorderFor(t, { probe: true, delivery: 'pull', settings });
  const { probe } = inorder;
  const since = Date.now() - 3_600_000;
  await inorder.sql(`${upTo(50_000)}
    INSERT INTO inorder_conversations (id, stamping, deliver, paused, head_seq, backlog, next_at, waiting_since, ready_since)
    SELECT 'c' || n, 'here', 1, 1, 1, 1, ${since}, ${since}, ${since} FROM s`);
  await inorder.listed('/v1/alerts', { kind: 'backlog' });

  await probe.reset();
  await until(async () => (await probe.counts()).alarms >= 8);
  const { rowsRead, alarms } = await probe.counts();
  t.diagnostic(`${rowsRead} rows read in ${alarms} sweeps`);
  assert.ok(rowsRead > 0 && rowsRead / (alarms - 1) < 5000);
});

test('3,000 messages expire behind 3,000 failed turns at a linear cost', async (t) => {
  const settings = { SWEEP_INTERVAL: '1h', RETENTION: '1h' };
  const inorder = await startInorderFor(t, { probe: true, delivery: 'pull', settings });
  const { probe } = inorder;
  await inorder.api.read('/v1/stats');
  const now = Date.now();
  await inorder.sql(`${upTo(6000)}
    INSERT INTO inorder_messages (conversation, seq, received_at, unapplied, body)
    SELECT 'c', n, ${now}, iif(n <= 3000, 'failed', NULL), '1' FROM s`);
  await inorder.sql(`${upTo(6000)}
    INSERT INTO inorder_turns (conversation, number, status, from_seq, to_seq, bytes, replay, salt, attempt, leases, holder, updated_at)
    SELECT 'c', n, iif(n <= 3000, 'failed', 'done'), n, n, 1, 0, '', 1, 1, 1, ${now} FROM s`);
  await inorder.sql(`INSERT INTO inorder_conversations (id, stamping, deliver, head_seq, applied_seq, turns_made)
    VALUES ('c', 'here', 1, 6000, 6000, 6000)`);

  await probe.reset();
  await probe.advanceClock(2 * 3_600_000);
  await until(async () => (await inorder.sql('SELECT max(seq) AS last FROM inorder_messages'))[0].last === 3000);
  const { rowsRead } = await probe.counts();
  t.diagnostic(`${rowsRead} rows read`);
  assert.ok(rowsRead > 6000 && rowsRead < 50 * 6000);
});

test('a v8 message that is megabytes as JSON is a short reject, and its batch goes on', async (t) => {
  const producer = {
    name: 'repeater',
    modules: true,
    compatibilityDate: '2026-12-01',
    queueProducers: { QUEUE: 'inorder' },
    script: `export default { async fetch(request, env) {
      const shared = { text: 'x'.repeat(10_000) };
      const bodies = [Array(300).fill(shared), Array(900).fill(shared), 'fine'];
      await env.QUEUE.sendBatch(bodies.map((body, n) => ({
        body: { conversationId: 'c' + n, seq: 1, body },
        contentType: 'v8',
      })));
      return new Response();
    } }`,
  };
  const inorder = await startInorderFor(t, { workers: [producer] });
  await inorder.apiOf('repeater').act('/');
  await inorder.reaches('c2', { appliedSeq: 1 });
  const rejects = await inorder.api.list('/v1/rejects', { order: 'oldest' });
  assert.deepEqual(
    rejects.map(({ conversationId, payload }) => [conversationId, payload.length <= 200_000]),
    [
      ['c0', true],
      ['c1', true],
    ],
  );
});
