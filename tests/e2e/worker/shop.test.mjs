// `apply`, `orderBy`, follow-ups and rebuilds, from the packed package on workerd. Their rules are tested in
// tests/native/own_worker. These cases need JavaScript's own values, real query builders or real D1.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { installCommand } from '../cli/command.mjs';
import { numbered, range, until } from '../support/util.mjs';
import { startApp } from './start.mjs';

const app = await startApp({ INORDER_API_TOKEN: 'secret' }, 'shop.mjs');
after(() => app.stop());

const conversation = (id) => app.do('client', 'conversation', id);
const failureOf = (id) => until(async () => (await conversation(id)).state === 'failed' && conversation(id));
const events = (id, seqs) => seqs.map((n) => ({ id, n }));

async function rowsBecome(key, values) {
  await until(async () => (await app.rows(key)).length >= values.length, { what: `rows of ${key}` });
  assert.deepEqual(await app.rows(key), values);
}

const BUILT = ['Drizzle', "Drizzle's toSQL", "Drizzle's sql", "Drizzle's run", 'Kysely', "Kysely's compile"];

describe('`apply`', () => {
  for (const by of ['statement', 'list', ...BUILT]) {
    test(`may give: ${by}`, async () => {
      await app.send('orders', ...[2, 1, 2].map((n) => ({ id: by, n, by })));
      assert.deepEqual(await app.rows(by), [1, 2]);
    });
  }

  for (const by of BUILT) {
    test(`\`handle\` and an append take a query too: ${by}`, async () => {
      await app.do('append', 'built', `built ${by}`, { by }, by);
      await rowsBecome(`built ${by} next`, [2]);
      assert.deepEqual([await app.rows(`built ${by}`), await app.rows(`built ${by} own`)], [[1], [1]]);
    });
  }

  for (const [by, error] of [
    ['promise', /cannot be async.*`handle`/],
    ['text', /must give a statement/],
    ['bad SQL', /NOT NULL constraint failed/],
    ['transaction', /transaction|BEGIN/i],
    ['Drizzle elsewhere', /prepared on DB, but .* APP_DB\./],
  ]) {
    test(`fails its own key alone, after the events before it: ${by}`, async () => {
      const neighbour = events(`beside ${by}`, [1, 2]);
      await app.send('orders', { id: by, n: 1 }, { id: by, n: 2, by }, { id: by, n: 3 }, ...neighbour);
      assert.match((await failureOf(`orders:${by}`)).turn.lastError, error);
      assert.deepEqual(await app.rows(by), [1]);
      await rowsBecome(`beside ${by}`, [1, 2]);
    });
  }

  test('has applied an append by the time that it returns, and may give nothing', async () => {
    await app.do('append', 'orders', 'appended', { id: 'appended', n: 1, by: 'nothing' });
    await app.do('append', 'orders', 'appended', { id: 'appended', n: 2 });
    assert.deepEqual(await app.rows('appended'), [2]);
  });

  test('takes one trip to D1 and no call to an object for a lone event that is next', async (t) => {
    const quiet = await startApp({ INORDER_CANARY_INTERVAL: '0' }, 'shop.mjs');
    t.after(() => quiet.stop());
    await quiet.send('orders', { id: 'lone', n: 1 });
    // The isolate's first event also wakes the dispatcher, and that takes a few trips of its own.
    let n = 1;
    await until(async () => {
      await quiet.probe.reset();
      await quiet.send('orders', { id: 'lone', n: ++n });
      const { d1RoundTrips, objectRequests } = await quiet.probe.counts();
      return d1RoundTrips === 1 && objectRequests === 0;
    });
    assert.deepEqual(await quiet.rows('lone'), range(1, n));
  });

  test('drains 10,000 events that waited behind one hole', async () => {
    for (let first = 2; first <= 10_001; first += 1_000)
      await app.send('orders', events('long', range(first, first + 999)));
    await app.send('orders', { id: 'long', n: 1 });
    await until(async () => (await conversation('orders:long')).appliedSeq === 10_001, { timeoutMs: 120_000 });
    assert.deepEqual(await app.rows('long'), range(1, 10_001));
  });

  test("with two databases, writes to its key's own", async (t) => {
    const spread = await startApp({ INORDER_DATABASES: 'APP_DB,APP_DB_1' }, 'shop.mjs');
    t.after(() => spread.stop());
    const keys = numbered('k', 8);
    await spread.send(
      'orders',
      ...keys.map((id) => ({ id, n: 1, by: 'Drizzle', emit: ['followUps', `${id}+`, { n: 7 }] })),
    );
    await spread.do('settled');
    const homes = new Set();
    for (const key of keys) {
      const [home, other] = [
        await spread.do('database', 'orders', key),
        await spread.do('database', 'followUps', `${key}+`),
      ];
      assert.deepEqual([await spread.rows(key, home), await spread.rows(`${key}+`, other)], [[1], [7]]);
      homes.add(home);
    }
    assert.equal(homes.size, 2);
  });
});

test('a lost event holds up its key, and `onAlert` and the log hear of it', async () => {
  await app.send('orders', ...events('lossy', [1, 3]));
  await until(async () =>
    (await app.do('alerts')).some((it) => it.kind === 'gap' && it.conversationId === 'orders:lossy'),
  );
  assert.ok(app.logLines.some((line) => line.includes('"kind":"gap"') && line.includes('orders:lossy')));
  assert.deepEqual(await app.rows('lossy'), [1]);
});

test('`startAfter` takes over a live queue, and still misses no loss', async () => {
  await app.send('live', ...events('old', [42, 40, 41]), ...events('old lossy', [42]), ...events('new', [2]));
  await rowsBecome('old', [41, 42]);
  for (const key of ['old lossy', 'new']) await until(async () => (await conversation(`live:${key}`)).state === 'gap');
});

describe('`orderBy`', () => {
  for (const [kind, earlier, later] of [
    ['numbers', 1_700_000_000, 1_700_000_001],
    ['Dates', new Date(1_000), new Date(2_000)],
    ['bigints', 9_999_999_999_999_999_999n, 10_000_000_000_000_000_001n],
    ['instants', '2026-03-01T15:00:00+01:00', '2026-03-01T09:30:00-05:00'],
    ['lists', [5, 0], [5, 1]],
  ]) {
    test(`sorts ${kind}`, async () => {
      await app.send('timed', { id: kind, n: 2, at: later }, { id: kind, n: 1, at: earlier });
      await rowsBecome(kind, [1, 2]);
    });
  }

  test('keeps a stale event, or hands it over as stale', async () => {
    for (const queue of ['timed', 'lenient']) {
      await app.do('deliver', queue, [{ id: queue, n: 2, at: 2 }]);
      const { rejects } = await app.do('deliver', queue, [{ id: queue, n: 1, at: 1 }]);
      const expected = queue === 'timed' ? [[2], ['stale']] : [[2, -1], []];
      assert.deepEqual([await app.rows(queue), rejects.map(({ code }) => code)], expected);
    }
  });
});

test('a follow-up joins its stream after its delay, and never one that takes the numbers of its sender', async () => {
  await app.send('orders', { id: 'source', n: 1, emit: ['followUps', 'delayed', { n: 5 }, { delay: '200ms' }] });
  await rowsBecome('delayed', [5]);
  await app.send('orders', { id: 'source', n: 2, emit: ['orders', 'source', { n: 3 }] });
  assert.match((await failureOf('orders:source')).turn.lastError, /takes its sender's numbers/);
});

test('`deliver` throws on a reject or a failure, unless the test expects them', async () => {
  const bad = (id) => [{ n: 1 }, { id, n: 1, by: 'bad SQL' }];
  await assert.rejects(app.do('deliver', 'orders', bad('unexpected')), { message: /rejected.*NOT NULL/s });
  const { rejects, failed } = await app.do('deliver', 'orders', bad('expected'), {
    expectFailures: true,
    duplicate: 0,
  });
  assert.deepEqual([rejects.length, failed.map((turn) => turn.conversationId)], [1, ['orders:expected']]);
});

test('the command shows what is blocked, retries it, skips it, and rebuilds', async (t) => {
  const shop = await startApp({ INORDER_API_TOKEN: 'secret' }, 'shop.mjs');
  t.after(() => shop.stop());
  const { run } = installCommand();
  const inorder = (...args) => run(args, { env: { INORDER_URL: `${shop.url}/ops/inorder`, INORDER_TOKEN: 'secret' } });
  const succeeds = async (shown, ...args) => {
    const { status, output } = await inorder(...args);
    assert.deepEqual([status, shown.test(output)], [0, true], output);
  };
  await succeeds(/Nothing needs a person/, 'status');

  await shop.send(
    'orders',
    { id: 'bad', n: 1, by: 'bad SQL' },
    ...events('gap', [1, 3]),
    ...events('wild', [1, 90_000]),
  );
  await shop.do('settled');
  const blocked = await inorder('status');
  assert.equal(blocked.status, 1);
  for (const row of [/^orders:bad +failed .*NOT NULL/m, /^orders:gap +gap/m]) assert.match(blocked.output, row);
  assert.equal(JSON.parse((await inorder('status', '--json')).output).blocked.length, 3);
  assert.match((await inorder('doctor')).output, /^FAIL +keys .*\n.*inorder status/m);

  assert.match((await inorder('skip', 'orders')).output, /Name one key, or pass --all/);
  assert.match((await inorder('skip', 'orders', 'wild')).output, /orders:wild +was left alone/);
  assert.match((await inorder('retry', 'ordres')).output, /no stream or key "ordres".*orders/);
  await succeeds(/Gaps skipped: 1\./, 'skip', 'orders:gap');
  await shop.do('mend', true);
  await succeeds(/tried again: 1\./, 'retry', 'orders');
  await shop.do('settled');
  await succeeds(/Keys rebuilt: 3\. Events applied: 4\./, 'rebuild', 'orders');
  assert.deepEqual([await shop.rows('bad'), await shop.rows('gap')], [[1], [1, 3]]);
  assert.match((await inorder('rebuild', 'timed')).output, /has no `reset`/);
});
