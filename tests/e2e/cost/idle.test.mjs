import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { FULL_SIZE, pathOf, range, startInorder, until } from '../support/index.mjs';

const ROW_BUDGET = 2000;
const CONVERSATIONS = FULL_SIZE ? 100_000 : 10_000;
const inorder = await startInorder({ probe: true, delivery: 'pull', settings: { SWEEP_INTERVAL: '1h' } });
after(() => inorder.stop());
const { api, probe } = inorder;

/** Copies the rows of the conversation `seed` until there are CONVERSATIONS, whatever the table's columns are. */
async function multiply(table, idColumn) {
  const columns = (await inorder.sql(`PRAGMA table_info(${table})`)).map(({ name }) => name);
  const values = columns.map((name) => (name === idColumn ? "printf('c%06d', n)" : name));
  await inorder.sql(`
    WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ${CONVERSATIONS - 1})
    INSERT INTO ${table} (${columns}) SELECT ${values} FROM copies CROSS JOIN ${table} WHERE ${idColumn} = 'seed'`);
}

// One conversation is made by the product, so that the copies are exactly what it writes.
before(async () => {
  await api.appendAll(range(1, 10).map((body) => ({ conversationId: 'seed', body })));
  const [{ id, token }] = (await api.act('/v1/turns/claim', { waitMs: 25_000 })).turns;
  await api.act(`/v1/turns/${id}/complete`, { token });
  await multiply('inorder_conversations', 'id');
  await multiply('inorder_messages', 'conversation');
  await multiply('inorder_turns', 'conversation');
  assert.deepEqual(await inorder.sql('SELECT count(*) AS n FROM inorder_messages'), [{ n: 10 * CONVERSATIONS }]);
  await inorder.reaches('c009999', { state: 'idle', appliedSeq: 10 });
});

async function costOf(work) {
  await probe.reset();
  await work();
  return probe.counts();
}

const screens = {
  overview: [
    '/v1/stats',
    '/v1/stats/series?range=hour',
    '/v1/stats/series?range=day',
    '/v1/gaps?status=open',
    '/v1/conversations?state=gap,failed,retrying,paused',
    '/v1/turns?status=failed',
    '/v1/alerts?acknowledged=false',
    '/v1/rejects',
  ],
  conversations: ['/v1/stats', '/v1/conversations', '/v1/conversations?state=idle', '/v1/conversations?prefix=c00999'],
  conversation: ['', '/messages', '/turns?order=newest'].map((rest) => pathOf('c005000', rest)),
  monitoring: ['/metrics', '/healthz', '/v1/turns?status=running', '/v1/turns?status=retrying'],
};
for (const [name, paths] of Object.entries(screens)) {
  test(`beside ${CONVERSATIONS} idle conversations, the ${name} routes read under 2,000 rows`, async (t) => {
    const { rowsRead } = await costOf(() => Promise.all(paths.map((path) => api.read(path))));
    t.diagnostic(`${rowsRead} rows read`);
    assert.ok(rowsRead > 0 && rowsRead < ROW_BUDGET);
  });
}

test('counters add no row written per message', async (t) => {
  const { rowsWritten } = await costOf(async () => {
    const before = (await api.read('/v1/stats')).totals.appended;
    await api.appendAll(Array(1000).fill({ conversationId: 'counted', deliver: false }));
    await until(async () => (await api.read('/v1/stats')).totals.appended === before + 1000);
  });
  t.diagnostic(`${rowsWritten} rows written for 1,000 messages`);
  assert.ok(rowsWritten >= 1000 && rowsWritten < 1050);
});

for (const RETENTION of ['0', '30d']) {
  test(`an idle sweep reads under 2,000 rows, with RETENTION=${RETENTION}`, async (t) => {
    await inorder.restart({ SWEEP_INTERVAL: '200ms', RETENTION });
    t.after(() => inorder.restart({ SWEEP_INTERVAL: '1h', RETENTION: undefined }));
    await api.read('/v1/stats');
    await until(async () => (await probe.counts()).alarms >= 2);
    await probe.reset();
    await until(async () => (await probe.counts()).alarms >= 5);
    const { rowsRead, rowsWritten, alarms } = await probe.counts();
    t.diagnostic(`${rowsRead} rows read and ${rowsWritten} written in ${alarms} sweeps`);
    assert.ok(rowsRead > 0 && rowsRead / (alarms - 1) < ROW_BUDGET);
  });
}
