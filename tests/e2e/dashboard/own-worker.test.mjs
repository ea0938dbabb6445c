// The dashboard inside a user's Worker: under a path, with two databases, and with streams that have no turns.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { range, until } from '../support/util.mjs';
import { startApp } from '../worker/start.mjs';
import {
  answer,
  button,
  holdRequests,
  launch,
  needsBrowser,
  noticed,
  press,
  routeOf,
  visit,
  withPage,
} from './browser.mjs';

describe("the dashboard in a user's Worker", needsBrowser, () => {
  let app;
  let browser;
  before(async () => {
    app = await startApp(
      { INORDER_API_TOKEN: 'secret', INORDER_DATABASES: 'APP_DB,APP_DB_1', WINDOW: '1h' },
      'shop.mjs',
    );
    browser = await launch();
    await seed();
  });
  after(() => Promise.all([browser?.close(), app?.stop()]));
  const pageTest = (name, use) =>
    test(name, () => withPage(browser, `${app.url}/ops/inorder`, { token: 'secret' }, use));

  const conversation = (id) => app.do('client', 'conversation', id);
  const reaches = (id, state) =>
    until(async () => (await conversation(id)).state === state, { what: `${id} ${state}` });
  const send = (id, seqs, more) => app.send('orders', ...seqs.map((n) => ({ id, n, ...more })));
  const call = (route) => app.do('client', 'request', 'POST', route, {});
  const [HOLED, FAILED] = [range(1, 4).map((n) => `holed-${n}`), range(1, 3).map((n) => `failed-${n}`)];

  const [STUCK, MOVING] = [
    [...HOLED, ...FAILED, 'retrying', 'paused'],
    ['ready', 'running', 'buffering'],
  ];

  async function seed() {
    for (const id of HOLED) await send(id, [1, 3, 5]);
    for (const id of FAILED) await send(id, [1], { by: 'bad SQL' });
    await send('late', [1, 4]);
    await send('fine', [1], { emit: ['followUps', 'later', { n: 1 }, { delay: '1h' }] });
    await app.send('orders', { id: 'no number' }, { n: 1 });
    await app.send('timed', { id: 'sorting', at: 2, n: 2 }, { id: 'sorting', at: 1, n: 1 });
    for (const id of [...HOLED, 'late']) await reaches(`orders:${id}`, 'gap');
    for (const id of FAILED) await reaches(`orders:${id}`, 'failed');
    await call(`/v1/gaps/${(await conversation('orders:late')).gapId}/skip`);
    await reaches('orders:late', 'idle');
    await send('late', [2]);
    // Each of these keys is named for its state.
    await app.send('slow', { id: 'running', n: 1 }, { id: 'retrying', n: 1, fails: true }, { id: 'buffering', n: 2 });
    await send('paused', [1]);
    await call('/v1/conversations/orders:paused/pause');
    await send('paused', [2]);
    for (const state of ['running', 'retrying', 'buffering']) await reaches(`slow:${state}`, state);
    await call('/v1/streams/slow/pause');
    await app.send('slow', { id: 'ready', n: 1 });
    await reaches('slow:ready', 'ready');

    const homes = await Promise.all([...HOLED, ...FAILED].map((key) => app.do('database', 'orders', key)));
    assert.equal(new Set(homes).size, 2);
  }

  /** The keys that the page in view links to. */
  async function keysShown(page) {
    const links = page.getByRole('main').locator('a[href^="#/conversations/"]');
    return [...new Set(await links.allTextContents())].map((id) => id.replace(/^\w+:/, '')).sort();
  }
  const shows = (page, keys) =>
    until(async () => `${await keysShown(page)}` === `${keys.toSorted()}`, { what: `a list of ${keys}` });

  pageTest('each figure opens a list of what it counted', async (page) => {
    for (const [title, count, keys] of [
      ['Missing messages', 9, [...HOLED, 'late']],
      ['Late messages', 1, ['late']],
      [/^Failed/, 3, FAILED],
      ['Backlog', 16, [...STUCK, ...MOVING]],
      ['Running turns', 1, ['running']],
      ['Retrying turns', 1, ['retrying']],
      ['Held', 2, ['sorting', 'later', 'fine']],
      ['Delayed', 1, ['sorting', 'later', 'fine']],
    ]) {
      await visit(page, '/', 'Missing messages');
      const link = page.getByRole('main').locator('.figures').getByRole('link', { name: title });
      assert.equal(await link.locator('+ strong').textContent(), `${count}`, `${title}`);
      await link.click();
      await page.getByRole('list', { name: 'Losses' }).waitFor({ state: 'detached' });
      await shows(page, keys);
    }
  });

  pageTest('each badge opens a list of what it counted', async (page) => {
    const open = async (meaning) => {
      const link = page.getByRole('navigation', { name: 'Sections' }).getByRole('link').filter({ hasText: meaning });
      await link.click();
      return Number.parseInt(await link.locator('small').textContent(), 10);
    };
    for (const [meaning, count, keys] of [
      [/\d stuck/, 9, STUCK],
      [/\d missing/, 9, [...HOLED, 'late']],
      [/\d failed/, 3, FAILED],
    ]) {
      assert.equal(await open(meaning), count);
      await shows(page, keys);
    }
    for (const [meaning, action] of [
      [/\d kept/, 'Delete'],
      [/\d new/, 'Acknowledge'],
    ]) {
      await until(async () => (await open(meaning)) === (await button(page, action).count()), { what: `${meaning}` });
    }
  });

  pageTest('each state has a tab that lists as many keys as it counts', async (page) => {
    const alone = ['retrying', 'paused', ...MOVING].map((state) => [state, [state]]);
    const groups = { gap: HOLED, failed: FAILED, stuck: STUCK, moving: MOVING, waiting: [...STUCK, ...MOVING] };
    await visit(page, '/conversations', 'holed-1');
    for (const [state, keys] of [...alone, ...Object.entries(groups)]) {
      const tab = page.getByRole('main').getByRole('link', { name: new RegExp(`^${state} ?${keys.length}$`, 'i') });
      await tab.click();
      await shows(page, keys);
    }
  });

  pageTest("each figure on a stream's card opens a list of what it counted in that stream", async (page) => {
    for (const [title, count, keys] of [
      ['Backlog', 4, ['retrying', ...MOVING]],
      ['Running turns', 1, ['running']],
      ['Retrying', 1, ['retrying']],
    ]) {
      await visit(page, '/streams', 'Ids that start with');
      const link = page.getByRole('region', { name: 'Stream slow' }).locator(`dt:text-is("${title}") + dd a`);
      assert.equal(await link.textContent(), `${count}`, title);
      await link.click();
      await shows(page, keys);
    }
  });

  pageTest("a key's page shows its held and delayed events, and an applied one as applied", async (page) => {
    await visit(page, routeOf('timed:sorting'), 'ordered by 1');
    await visit(page, routeOf('followUps:later'), 'emitted by');
    await visit(page, routeOf('orders:fine'), /applied/i);
  });

  pageTest('a wild seq is called so, and the main action removes only what its dialog showed', async (page) => {
    await send('wild', [1, 2, 90_000]);
    await reaches('orders:wild', 'gap');
    await visit(page, routeOf('orders:wild'), 'Remove wild seq');
    await page.locator('button.primary', { hasText: 'Remove wild seq' }).first().click();
    await page.getByRole('dialog').getByText('1 stored message').waitFor();

    // The dialog must not hear of 3 and 4 before the click.
    const refreshes = /\/v1\/conversations\/orders%3Awild$/;
    const release = await holdRequests(page, refreshes);
    await page.waitForRequest(refreshes);
    await send('wild', [3, 4]);
    await press(page.getByRole('dialog'), 'Truncate');
    await page.getByRole('dialog').getByText('It has changed meanwhile').waitFor();
    assert.equal((await conversation('orders:wild')).headSeq, 90_000);

    release();
    await until(async () => (await page.getByLabel('Keep through seq').inputValue()) === '4');
    await answer(page, 'Truncate');
    assert.equal((await conversation('orders:wild')).headSeq, 4);
    const homes = await Promise.all(['APP_DB', 'APP_DB_1'].map((binding) => app.rows('wild', binding)));
    assert.deepEqual(homes.flat(), [1, 2, 3, 4]);
  });

  pageTest('a stream is rebuilt from its card, which shows how far', async (page) => {
    await visit(page, '/streams', 'orders');
    const card = page.getByRole('region', { name: 'Stream orders' });
    await press(card, 'Rebuild');
    await answer(page, 'Rebuild');
    await noticed(page, 'Rebuilding');
    await card.getByText('Rebuilt').waitFor();
  });
});

test('a team whose streams all have `apply` reads nothing of turns', needsBrowser, async (t) => {
  const [app, browser] = [await startApp({ INORDER_API_TOKEN: 'secret' }, 'one-stream.mjs'), await launch()];
  t.after(() => Promise.all([browser.close(), app.stop()]));
  const events = (id, seqs) => seqs.map((n) => ({ id, n, value: n }));
  await app.send('orders', ...events('fine', [1, 2]), ...events('holed', [1, 3]), { id: 'failed', n: 1 });

  await withPage(browser, `${app.url}/ops/inorder`, { token: 'secret' }, async (page) => {
    for (const [route, text] of [
      ['/', '2 conversations are stuck'],
      ['/conversations', 'orders:failed'],
      ['/gaps', 'orders:holed'],
      ['/turns', 'orders:failed'],
      ['/alerts', 'orders:failed'],
      ['/streams', 'orders'],
      ...['fine', 'holed', 'failed'].map((key) => [routeOf(`orders:${key}`), `orders:${key}`]),
    ]) {
      await visit(page, route, text);
      const lines = (await page.locator('body').innerText()).split('\n');
      assert.deepEqual({ route, lines: lines.filter((line) => /\bturns?\b/i.test(line)) }, { route, lines: [] });
    }
  });
});
