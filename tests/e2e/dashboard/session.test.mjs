// Signing in and out, refreshing, and what is shown when things go wrong.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { after, before, describe, test } from 'node:test';
import { startInorder, TOKENS, until } from '../support/index.mjs';
import {
  button,
  holdRequests,
  launch,
  needsBrowser,
  noticed,
  press,
  routeOf,
  stripOf,
  visit,
  withPage,
} from './browser.mjs';
import { sendSeqs } from './scene.mjs';

describe('dashboard session', needsBrowser, () => {
  let inorder;
  let browser;
  before(async () => {
    inorder = await startInorder({ settings: { GAP_TIMEOUT: '10m' }, probe: true });
    browser = await launch();
  });
  after(() => Promise.all([browser?.close(), inorder?.stop()]));

  const browse = (name, options, use) => test(name, () => withPage(browser, inorder.url, options, use));

  async function signIn(page, token) {
    await page.getByLabel('Token').fill(token);
    await press(page, 'Sign in');
  }

  browse('a link signs in, and its token leaves the URL and the history', {}, async (page) => {
    assert.equal(page.url(), `${inorder.url}/#/`);
    await page.reload();
    await page.getByText('No open gaps').waitFor();
    assert.equal(await page.evaluate(() => localStorage.length), 0);
    await page.goBack();
    assert.equal(page.url(), 'about:blank');
  });

  browse('the form refuses what cannot read, and keeps the page that was asked for', { token: null }, async (page) => {
    await visit(page, '/gaps?status=filled', 'Sign in');
    for (const [token, refusal] of [
      ['wrong', /API_TOKEN/],
      [TOKENS.producer, /PRODUCER_TOKEN/],
      ['tökén', /ASCII/],
    ]) {
      await signIn(page, token);
      await page.getByRole('alert').getByText(refusal).waitFor();
    }
    await signIn(page, TOKENS.admin);
    await page.getByText('No filled gaps').waitFor();
  });

  browse('staying signed in reaches a new tab, and signing out forgets the token', { token: null }, async (page) => {
    await page.getByLabel('Stay signed in').check();
    await signIn(page, TOKENS.admin);
    await page.getByText('No open gaps').waitFor();
    const tab = await page.context().newPage();
    await tab.goto(inorder.url);
    await press(tab, 'Sign out');
    await button(tab, 'Sign in').waitFor();
    const kept = await tab.evaluate(() => [...Object.values(localStorage), ...Object.values(sessionStorage)]);
    assert.ok(!kept.includes(TOKENS.admin));
  });

  browse('signing out reaches a tab that has its own copy of the token', {}, async (page) => {
    const tab = await page.context().newPage();
    await tab.goto(`${inorder.url}/#token=${TOKENS.admin}`);
    await press(tab, 'Sign out');
    await button(page, 'Sign in').waitFor();
    await page.reload();
    await button(page, 'Sign in').waitFor();
  });

  browse('signing out reaches a tab that was showing another page at the time', {}, async (page) => {
    await page.getByText('Live', { exact: true }).waitFor();
    await page.goto(`${inorder.url}/healthz`);
    const tab = await page.context().newPage();
    await tab.goto(`${inorder.url}/#token=${TOKENS.admin}`);
    await press(tab, 'Sign out');
    await page.goto(inorder.url);
    await button(page, 'Sign in').waitFor();
  });

  browse('any failure of the health check is shown, though the stats answer', {}, async (page) => {
    const json = { code: 'unavailable', detail: 'The dispatcher did not answer.' };
    await page.route('**/healthz', (route) => route.fulfill({ status: 503, json }));
    await page.reload();
    await page.getByRole('alert').getByText('Delivery has stopped.').waitFor();
  });

  browse('a conversation opens while the lists cannot be had', {}, async (page) => {
    await inorder.api.append('reachable', 'hello');
    const json = { code: 'unavailable', detail: 'DB_1 did not answer.' };
    await page.route(/v1\/conversations\?/, (route) => route.fulfill({ status: 503, json }));
    await visit(page, routeOf('reachable'), 'Transcript');
  });

  browse('an action with no answer may have gone through, and its notice ends with the session', {}, async (page) => {
    await inorder.api.append('noticed', 'hello');
    await visit(page, routeOf('noticed'), 'Transcript');
    await page.context().setOffline(true);
    await press(page, 'Pause');
    await noticed(page, 'It may have gone through');
    await page.getByText('Offline').waitFor();
    await press(page, 'Sign out');
    await page.context().setOffline(false);
    await signIn(page, TOKENS.admin);
    await page.getByText('Transcript').waitFor();
    assert.equal(await page.locator('.notice').count(), 0);
  });

  browse('a server that hangs is not called live, even while the user moves from page to page', {}, async (page) => {
    await page.getByText('Live', { exact: true }).waitFor();
    const release = await holdRequests(page, '**/v1/**');
    const sections = ['Gaps', 'Turns'];
    await until(async () => {
      await page.getByRole('navigation').getByRole('link', { name: sections.reverse()[0] }).click();
      return page.getByText('Offline').isVisible();
    });
    await page.getByRole('alert').getByText('not answering').waitFor();
    release();
    await page.getByText('Live', { exact: true }).waitFor();
  });

  browse('a reload during an outage keeps the token, and opens when the outage ends', {}, async (page) => {
    await page.route('**/v1/**', (route) => route.fulfill({ status: 503 }));
    await page.reload();
    await page.getByRole('alert').getByText('status 503').waitFor();
    assert.equal(await page.getByLabel('Token').count(), 0);
    await page.unroute('**/v1/**');
    await page.getByText('Live', { exact: true }).waitFor();
  });

  test('it works under a mounted path, and shares no token with another mount', async (t) => {
    const mounts = http.createServer((request, response) => {
      const { method, headers, url } = request;
      const path = /^\/(?:one|two)(\/.*)/.exec(url)?.[1];
      if (!path) return response.writeHead(404).end();
      const relay = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      request.pipe(http.request(inorder.url, { method, headers, path, agent: false }, relay));
    });
    await once(mounts.listen(0, '127.0.0.1'), 'listening');
    t.after(() => mounts.close().closeAllConnections());
    const origin = `http://127.0.0.1:${mounts.address().port}`;

    await inorder.api.append('mounted/1', 'hello');
    await withPage(browser, `${origin}/one`, { token: null }, async (page) => {
      await page.getByLabel('Stay signed in').check();
      await signIn(page, TOKENS.admin);
      await visit(page, '/conversations?q=mounted', 'mounted/1');
      await page.getByRole('link', { name: 'mounted/1' }).click();
      await press(page, 'Pause');
      await inorder.reaches('mounted/1', { paused: true });
      assert.ok(await page.locator('.brand img').evaluate((icon) => icon.naturalWidth > 0));
      const other = await page.context().newPage();
      await other.goto(`${origin}/two/`);
      await button(other, 'Sign in').waitFor();
    });
  });

  browse('a token that is revoked signs out', {}, async (page) => {
    await page.route('**/v1/**', (route) => route.continue({ headers: { authorization: 'Bearer revoked' } }));
    await page.getByRole('alert').getByText('no longer accepted').waitFor();
  });

  browse('the theme follows the system until another is chosen', { colorScheme: 'dark' }, async (page) => {
    const scheme = () => page.evaluate(() => getComputedStyle(document.documentElement).colorScheme);
    assert.equal(await scheme(), 'dark');
    await press(page, 'Use the light theme');
    await page.reload();
    await button(page, 'Use the dark theme').waitFor();
    assert.equal(await scheme(), 'light');
  });

  browse("the countdown to a deadline follows the server's clock", {}, async (page) => {
    await page.clock.setSystemTime(Date.now() + 3_600_000);
    await sendSeqs(inorder, 'early', [1, 9]);
    await inorder.reaches('early', { state: 'buffering', appliedSeq: 1 });
    await visit(page, routeOf('early'), /Gap deadline in [89]m/);
    assert.deepEqual(await stripOf(page), ['seq 1: applied', 'cursor', 'seqs 2–8: missing', 'seq 9: buffered']);
    const countdown = page.getByText('Gap deadline').first();
    const first = await countdown.textContent();
    await until(async () => (await countdown.textContent()) !== first);
  });

  browse('a hidden tab asks for nothing, and catches up when it is shown', {}, async (page) => {
    await page.clock.install();
    await page.reload();
    await visit(page, '/conversations?q=unseen', 'No conversation matches');
    const setHidden = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, 'hidden', { value, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'));
      }, value);
    await setHidden(true);
    await page.clock.runFor(1000);
    await page.evaluate(() => {
      const original = fetch;
      window.fetches = 0;
      window.fetch = (...request) => ++window.fetches && original(...request);
    });
    await inorder.api.append('unseen', 'hello');
    await page.clock.runFor(60_000);
    assert.equal(await page.evaluate(() => window.fetches), 0);
    await setHidden(false);
    await page.getByRole('link', { name: 'unseen' }).waitFor();
    assert.ok((await page.evaluate(() => window.fetches)) > 0);
  });

  browse('an outage keeps the last data, says so once, and clears by itself', {}, async (page) => {
    await inorder.api.append('survivor', 'hello');
    await visit(page, '/conversations', 'survivor');
    await inorder.probe.inject('d1-fails');
    try {
      await page.getByRole('alert').getByText('What you see is from').waitFor();
      assert.equal(await page.getByRole('alert').count(), 1);
      assert.ok(await page.getByRole('link', { name: 'survivor' }).isVisible());
    } finally {
      await inorder.probe.heal();
    }
    await until(async () => (await page.getByRole('alert').count()) === 0);
  });

  browse('the content security policy stops inline script and style', {}, async (page, faults) => {
    await page.evaluate(() => {
      document.head.append(Object.assign(document.createElement('script'), { textContent: 'window.ran = true' }));
      document.head.append(Object.assign(document.createElement('style'), { textContent: 'body { opacity: 0 }' }));
    });
    await until(() => faults.length === 2);
    assert.deepEqual(faults.splice(0), ['CSP: script-src-elem', 'CSP: style-src-elem']);
    assert.equal(await page.evaluate(() => window.ran), undefined);
  });

  test('a bad setting is named on every page', async () => {
    await inorder.restart({ GAP_TIMEOUT: 'soon' });
    await withPage(browser, inorder.url, {}, async (page) => {
      await visit(page, '/rejects', 'No rejects');
      await page.getByRole('region', { name: 'Stopped streams' }).getByText('GAP_TIMEOUT').waitFor();
      assert.equal(await page.getByText('GAP_TIMEOUT').count(), 1);
    });
  });
});
