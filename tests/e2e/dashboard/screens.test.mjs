// Every screen, in both themes and at both widths.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import axe from 'axe-core';
import { startInorder, TOKENS, until } from '../support/index.mjs';
import {
  answer,
  browserTests,
  DESKTOP,
  launch,
  needsBrowser,
  PHONE,
  press,
  routeOf,
  rowOf,
  visit,
  withPage,
} from './browser.mjs';
import { BUSY_SETTINGS, EMPTY_SCREENS, GAPPED, SCREENS, stageScene } from './scene.mjs';

/** A theme changes only colours and a width only the layout, so two passes see each of both. */
const LOOKS = {
  'in the light theme on a desktop': { colorScheme: 'light', viewport: DESKTOP },
  'in the dark theme on a phone': { colorScheme: 'dark', viewport: PHONE },
};

const DIALOGS = [
  [routeOf(GAPPED), 'Transcript', 'Skip gap'],
  [routeOf(GAPPED), 'Transcript', 'Erase'],
  [routeOf(GAPPED), 'Transcript', 'Truncate'],
  ['/gaps?status=skipped', GAPPED, 'Replay'],
  ['/gaps?status=missing&stream=meters', 'missing messages', 'Dismiss all'],
  ['/turns?status=running', 'agent-run-41', 'Cancel turn'],
  ['/rejects', 'unknown_field', 'Correct and resubmit'],
];

/** Fails on any finding of axe, whatever its impact, and on a page that scrolls sideways. */
async function audit(page, screen) {
  if (await page.evaluate(() => !window.axe)) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ['violations'] }));
  const findings = violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
  );
  assert.deepEqual(findings, [], `${screen}\n${findings.join('\n')}`);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${screen} is too wide`);
}

describe('dashboard screens', needsBrowser, () => {
  let inorder;
  let browser;
  before(async () => {
    inorder = await startInorder({ settings: BUSY_SETTINGS });
    browser = await launch();
  });
  after(() => Promise.all([browser?.close(), inorder?.stop()]));

  async function auditAll(page, screens) {
    for (const [route, text] of screens) {
      await visit(page, route, text);
      await audit(page, route);
    }
  }

  for (const [look, options] of Object.entries(LOOKS)) {
    test(`empty, offline and signed-out screens are accessible ${look}`, () =>
      withPage(browser, inorder.url, options, async (page) => {
        await auditAll(page, EMPTY_SCREENS);
        await page.context().setOffline(true);
        await auditAll(page, [['/gaps', 'cannot refresh']]);
        await press(page, 'Sign out');
        await auditAll(page, [['/', 'Stay signed in']]);
      }));
  }

  describe('with data', () => {
    let endScene;
    before(async () => {
      endScene = await stageScene(inorder);
    });
    after(() => endScene?.());

    for (const [look, options] of Object.entries(LOOKS)) {
      test(`every screen and dialog is accessible ${look}`, () =>
        withPage(browser, inorder.url, options, async (page) => {
          await auditAll(page, SCREENS);
          for (const [route, text, name] of DIALOGS) {
            await visit(page, route, text);
            await page.getByRole('button', { name }).first().click();
            await page.getByRole('dialog').waitFor();
            await audit(page, `the dialog of ${name}`);
            await answer(page, 'Cancel');
          }
        }));
    }

    test('a read token sees every screen, and no action on any', async () => {
      const actionsSeenBy = async (token) => {
        const labels = new Set();
        await withPage(browser, inorder.url, { token }, async (page) => {
          for (const [route, text] of SCREENS) {
            await visit(page, route, text);
            // The strip's cells and "Show all" only move the view.
            const buttons = page.locator('main button:not(.seq, [aria-expanded])');
            for (const label of await buttons.allTextContents()) labels.add(label);
          }
        });
        return [...labels].sort();
      };
      assert.deepEqual(await actionsSeenBy(TOKENS.read), []);
      assert.deepEqual(await actionsSeenBy(TOKENS.admin), [
        'Acknowledge',
        'Acknowledge all',
        'Cancel turn',
        'Correct and resubmit',
        'Delete',
        'Delete all',
        'Dismiss',
        'Dismiss all',
        'Erase',
        'Forget',
        'Pause',
        'Pause stream',
        'Replay',
        'Replay all',
        'Resume',
        'Retry',
        'Retry all',
        'Skip all shown',
        'Skip gap',
        'Skip turn',
        'Split',
        'Truncate',
      ]);
    });
  });
});

describe('a new installation', needsBrowser, () => {
  const operate = browserTests();

  operate('a chart with one value draws a dot that is hard to miss', async (page, inorder) => {
    await inorder.api.append('charted', 'hello');
    await until(async () => (await inorder.api.read('/v1/stats/series')).points.some(({ waitMs }) => waitMs !== null));
    await page.reload();
    const bluePixels = (canvas) => {
      const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
      return data.filter((red, at) => at % 4 === 0 && data[at + 2] - red > 100 && data[at + 3] > 100).length;
    };
    const canvas = page.getByRole('img', { name: /^Mean wait/ }).locator('canvas');
    await until(async () => (await canvas.evaluate(bluePixels)) > 30);
  });
});

describe('an installation with several databases', needsBrowser, () => {
  const operate = browserTests({ databases: 2, probe: true, settings: { INORDER_DATABASES: 'DB,DB_1' } });

  operate("shows each one's size and health, and says when the counts leave one out", async (page, inorder) => {
    await inorder.flush();
    await rowOf(page, 'DB_1')
      .filter({ hasText: /DB_1healthy\d+ KB/ })
      .waitFor();
    await inorder.probe.inject('d1-fails', { database: 'DB_1' });
    await rowOf(page, 'DB_1').getByText('It does not answer.').waitFor();
    await page.getByRole('heading', { name: 'Delivery is held up' }).waitFor();
    assert.match(await page.getByRole('alert').textContent(), /^No answer from DB_1\./);
    await audit(page, 'the overview with a database down');
    await inorder.probe.heal();
    await page.getByRole('alert').waitFor({ state: 'detached' });
  });
});
