// Rows read, as D1 counts them, by those who watch an installation that is in trouble.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { range, startInorderFor } from '../support/index.mjs';

const STUCK = 50_000;
const REFRESH_MS = 3000;
const REFRESHES_IN_AN_HOUR = 3_600_000 / REFRESH_MS;
const OVERVIEW = [
  '/v1/stats',
  '/v1/streams',
  '/v1/conversations?state=gap,failed,retrying,paused&limit=25',
  '/v1/gaps?missing=true&limit=25',
  '/v1/turns?status=failed&dismissed=false&limit=25',
];

/** Copies the rows of the conversation `seed`, whatever the table's columns are. */
async function multiply(inorder, table, idColumn, seed) {
  const all = (await inorder.sql(`PRAGMA table_info(${table})`)).map(({ name }) => name);
  const columns = all.filter((name) => name !== 'position');
  const values = columns.map((name) => (name === idColumn ? `printf('${seed}%06d', n)` : name));
  await inorder.sql(`
    WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ${STUCK / 2 - 1})
    INSERT INTO ${table} (${columns}) SELECT ${values} FROM copies CROSS JOIN ${table} WHERE ${idColumn} = '${seed}'`);
}

test('beside 50,000 stuck conversations, a refresh reads under 5,000 rows on average', async (t) => {
  const settings = { SWEEP_INTERVAL: '1d', BACKLOG_ALERT: '0', GAP_TIMEOUT: '100ms', ON_GAP: 'block' };
  const inorder = await startInorderFor(t, { probe: true, delivery: 'pull', settings });
  const { api, probe } = inorder;
  await api.appendAll([{ conversationId: 'failed' }, { conversationId: 'gap', seq: 2 }]);
  const [{ id, token }] = (await api.act('/v1/turns/claim', { waitMs: 25_000 })).turns;
  await api.act(`/v1/turns/${id}/fail`, { token, permanent: true });
  await inorder.reaches('gap', { state: 'gap' });
  for (const seed of ['failed', 'gap']) {
    await multiply(inorder, 'inorder_conversations', 'id', seed);
    for (const table of ['messages', 'turns', 'gaps', 'evidence']) {
      await multiply(inorder, `inorder_${table}`, 'conversation', seed);
    }
  }

  async function refresh() {
    const rows = [];
    for (const path of OVERVIEW) {
      await probe.reset();
      await api.read(path);
      rows.push((await probe.counts()).rowsRead);
    }
    t.diagnostic(`rows read: ${rows.join(', ')}`);
    return rows.reduce((sum, count) => sum + count);
  }
  const [counting, keeping] = [await refresh(), await refresh()];
  const { backlog, openGaps, failedTurns, countedAt } = await api.read('/v1/stats');
  assert.deepEqual([backlog, openGaps, failedTurns], [STUCK, STUCK / 2, STUCK / 2]);

  // If the counts are still kept after ten minutes, an hour takes them six times at most.
  await probe.advanceClock(600_000);
  assert.equal((await api.read('/v1/stats')).countedAt, countedAt);
  const average = keeping + (6 * counting) / REFRESHES_IN_AN_HOUR;
  t.diagnostic(`${Math.round(average)} rows a refresh`);
  assert.ok(average < 5000);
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
