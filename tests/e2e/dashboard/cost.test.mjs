// D1 bills each row read, and a dashboard may be left open all day.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { FULL_SIZE, range, startInorder, TOKENS } from '../support/index.mjs';
import { launch, needsBrowser, routeOf, visit, withPage } from './browser.mjs';
import { BUSY_SETTINGS, SCREENS, stageScene } from './scene.mjs';

const ROW_BUDGET = 2000;
const IDLE = FULL_SIZE ? 100_000 : 10_000;

describe(`beside ${IDLE} idle conversations`, needsBrowser, () => {
  let inorder;
  let browser;
  let endScene;

  /** Copies what the product wrote for the conversation `seed`, whatever the table's columns are. */
  async function multiply(table, idColumn) {
    const columns = (await inorder.sql(`PRAGMA table_info(${table})`)).map(({ name }) => name);
    const values = columns.map((name) => (name === idColumn ? "printf('c%06d', n)" : name));
    await inorder.sql(`
      WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ${IDLE})
      INSERT INTO ${table} (${columns}) SELECT ${values} FROM copies CROSS JOIN ${table} WHERE ${idColumn} = 'seed'`);
  }

  before(async () => {
    inorder = await startInorder({ probe: true, settings: { ...BUSY_SETTINGS, SWEEP_INTERVAL: '1h' } });
    await inorder.api.appendAll(range(1, 10).map((body) => ({ conversationId: 'seed', body })));
    await inorder.reaches('seed', { state: 'idle', appliedSeq: 10 });
    await multiply('inorder_conversations', 'id');
    await multiply('inorder_messages', 'conversation');
    await multiply('inorder_turns', 'conversation');
    const [{ stored }] = await inorder.sql('SELECT count(*) AS stored FROM inorder_messages');
    assert.ok(stored >= 10 * IDLE);
    await inorder.sql(`
      WITH RECURSIVE minutes (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM minutes WHERE n < 25 * 60)
      INSERT OR IGNORE INTO inorder_totals SELECT unixepoch() / 60 - n, '{}' FROM minutes`);
    endScene = await stageScene(inorder);
    browser = await launch();
  });
  after(() => {
    endScene?.();
    return Promise.all([browser?.close(), inorder?.stop()]);
  });

  /** Every API call that the page makes for a screen, when it is loaded afresh. */
  async function callsOf(page, route, text) {
    const calls = new Set();
    const record = (request) =>
      request.resourceType() === 'fetch' && calls.add(request.url().slice(inorder.url.length));
    await page.goto('about:blank');
    page.on('request', record);
    await page.goto(`${inorder.url}/#${route}`);
    await visit(page, route, text);
    page.off('request', record);
    return [...calls];
  }

  test('a refresh of any screen reads under 2,000 D1 rows', async (t) => {
    const screens = [
      ...SCREENS,
      ['/conversations?state=idle', 'c000020'],
      ['/conversations?q=c', 'c000010'],
      ['/conversations?q=c00999', 'c009999'],
      ['/conversations?q=c&state=stuck', 'No conversation matches'],
      [routeOf('c005000'), 'Turn of seqs 1–10'],
    ];
    const refreshes = new Map();
    await withPage(browser, inorder.url, {}, async (page) => {
      for (const [route, text] of screens) refreshes.set(route, await callsOf(page, route, text));
    });

    // With the page closed, no second refresh can fall into the count.
    for (const [route, calls] of refreshes) {
      assert.ok(calls.includes('/v1/stats'), route);
      await inorder.probe.reset();
      await Promise.all(calls.map((call) => inorder.api.as(TOKENS.read).get(call)));
      const { rowsRead } = await inorder.probe.counts();
      t.diagnostic(`${rowsRead} rows in ${calls.length} calls: ${route.slice(0, 50)}`);
      assert.ok(rowsRead > 0 && rowsRead < ROW_BUDGET, `${route} read ${rowsRead} rows`);
    }
  });
});
