// Finds or installs the browser that the dashboard's tests drive.
import fs from 'node:fs';
import { Failure, inProject, probe, run, step, which } from './shell.mjs';

/** The headless shell is Chromium without its windows and tabs, and takes half the time. */
const NAMES = [
  'chromium-headless-shell',
  'chromium',
  'chromium-browser',
  'google-chrome',
  'google-chrome-stable',
  'microsoft-edge',
];
const MAC_CHROME = '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome';

export const HOW_TO_GET_A_BROWSER =
  'Install Chromium or Chrome, and put it on the PATH or its full path in INORDER_BROWSER.';

/** The path of a Chromium or one of its relatives, or undefined if there is none to be had. */
export async function ensureBrowser(): Promise<string | undefined> {
  const chosen = process.env.INORDER_BROWSER;
  if (chosen && !works(chosen)) throw new Failure(`INORDER_BROWSER names ${chosen}, which does not run.`);
  if (chosen) return chosen;

  process.env.PLAYWRIGHT_BROWSERS_PATH ??= inProject('.tools/browsers');
  for (const install of [async () => {}, installFromApt, installFromPlaywright]) {
    await install().catch((error: Error) => console.error(error.message));
    const browser = findBrowser() ?? [await playwrightsBrowser()].find(works);
    if (browser) return browser;
  }
  return undefined;
}

/** One that is installed on this machine. */
export function findBrowser(): string | undefined {
  return [...NAMES.map(which), MAC_CHROME].find(works);
}

/** It has to answer: Ubuntu's `chromium-browser` can be a stub that only asks for a snap. */
function works(browser: string | undefined): boolean {
  return browser !== undefined && fs.existsSync(browser) && probe(browser, ['--version']) !== null;
}

async function playwrightsBrowser(): Promise<string> {
  // Imported late, because it reads PLAYWRIGHT_BROWSERS_PATH as it loads.
  const { chromium } = await import('playwright-core');
  return chromium.executablePath();
}

async function installFromApt(): Promise<void> {
  if (!which('apt-get') || process.getuid?.() !== 0) return;
  step('Installing Chromium with apt-get');
  const options = { env: { DEBIAN_FRONTEND: 'noninteractive' }, quiet: true };
  await run('apt-get', ['update'], options);
  await run('apt-get', ['install', '--yes', '--no-install-recommends', 'chromium-headless-shell'], options);
}

async function installFromPlaywright(): Promise<void> {
  step("Downloading Playwright's Chromium");
  await run('playwright-core', ['install', '--no-shell', 'chromium']);
}
