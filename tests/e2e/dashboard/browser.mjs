import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { findBrowser, HOW_TO_GET_A_BROWSER } from '../../../scripts/lib/browser.ts';
import { gate, startInorder, TOKENS, until } from '../support/index.mjs';
import { require } from '../support/project.mjs';

const NO_BROWSER = `No browser found. ${HOW_TO_GET_A_BROWSER}`;
const executablePath = process.env.INORDER_BROWSER || findBrowser();

if (!executablePath && process.env.CI) throw new Error(NO_BROWSER);

/** Options for a suite that needs the browser. */
export const needsBrowser = { skip: executablePath ? false : NO_BROWSER };

export const DESKTOP = { width: 1360, height: 900 };
export const PHONE = { width: 375, height: 740 };

export const launch = () => require('playwright-core').chromium.launch({ executablePath });

/**
 * Runs `use` in a fresh browser profile, signed in by link unless `token` is null.
 * Fails if the page throws, breaks its content security policy, or asks another origin for anything.
 */
export async function withPage(browser, origin, { token = TOKENS.admin, ...options }, use) {
  const context = await browser.newContext({ viewport: DESKTOP, ...options });
  try {
    const page = await context.newPage();
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.stack));
    page.on('request', (request) => request.url().startsWith(`${origin}/`) || faults.push(request.url()));
    await page.exposeFunction('reportViolation', (directive) => faults.push(`CSP: ${directive}`));
    await page.addInitScript(() => {
      addEventListener('securitypolicyviolation', (event) => window.reportViolation(event.violatedDirective));
    });
    await page.goto(token === null ? `${origin}/` : `${origin}/#token=${token}`);
    await page.getByRole('button', { name: token === null ? 'Sign in' : 'Sign out' }).waitFor();
    await use(page, faults);
    assert.deepEqual(faults, []);
  } finally {
    await context.close();
  }
}

/**
 * Starts inorder and a browser for the enclosing suite. Gives a function like `test`, whose body gets a
 * signed-in page and the installation. Options for `withPage` may follow the body.
 */
export function browserTests(options) {
  let inorder;
  let browser;
  before(async () => {
    inorder = await startInorder(options);
    browser = await launch();
  });
  after(() => Promise.all([browser?.close(), inorder?.stop()]));
  return (name, use, pageOptions = {}) =>
    test(name, () => withPage(browser, inorder.url, pageOptions, (page) => use(page, inorder)));
}

/** Goes to a route, and waits until it shows `text` and has nothing left to load. */
export async function visit(page, route, text) {
  await page.evaluate(async (hash) => {
    location.hash = hash;
    // Until the next frame, the page before is still there to be mistaken for this one.
    await new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve)));
  }, route);
  await page.getByRole('main').getByText(text).first().waitFor();
  await page.waitForFunction(() => !document.querySelector('[aria-label=Loading]'));
}

export const routeOf = (conversationId) => `/conversations/${encodeURIComponent(conversationId)}`;

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });
export const press = (scope, name) => button(scope, name).click();
export const rowOf = (page, text) => page.getByRole('row').filter({ hasText: text });

/** Presses a button of the open dialog, and waits for the dialog to close. */
export async function answer(page, name) {
  await press(page.getByRole('dialog'), name);
  await page.getByRole('dialog').waitFor({ state: 'detached' });
}

/** The strip as a screen reader hears it, such as `['seq 1: applied', 'cursor']`. */
export const stripOf = (page) =>
  page
    .getByRole('list', { name: 'Seqs' })
    .locator('li > *')
    .evaluateAll((cells) => cells.map((cell) => cell.ariaLabel ?? cell.textContent));

/** Waits for the whole strip. The cursor is read before the cells, so it can be one poll behind them. */
export async function stripBecomes(page, cells) {
  let shown;
  const isShown = async () => {
    shown = await stripOf(page);
    return isDeepStrictEqual(shown, cells);
  };
  await until(isShown, { what: { toString: () => `the strip [${cells}], which is [${shown}]` } });
}

/** Waits until the notice of the last action has this text. */
export const noticed = (page, text) => page.locator('.notice').filter({ hasText: text }).waitFor();

/** The paths of the requests that change something, from now on. */
export function changesOf(page) {
  const paths = [];
  page.on('request', (request) => request.method() === 'GET' || paths.push(new URL(request.url()).pathname));
  return paths;
}

/** Keeps requests from reaching the server, until the function that it gives is called. */
export async function holdRequests(page, url) {
  const held = gate();
  await page.route(url, (route) => held.opened.then(() => route.fallback()));
  return held.open;
}
