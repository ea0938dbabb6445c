// A link lands on what it names, and the way back keeps its place.
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { range, until } from '../support/index.mjs';
import { browserTests, needsBrowser, PHONE, routeOf, rowOf, visit } from './browser.mjs';
import { rejectOf, SCENE_SETTINGS, sendSeqs, skipHole } from './scene.mjs';

/** Waits until the transcript marks these seqs, with the first of them focused and in view. */
async function landsOn(page, ...seqs) {
  const marked = page.locator('[aria-current=location]');
  await until(async () => (await marked.locator('.seq').allTextContents()).join() === seqs.join());
  const isShown = (line) => {
    const { top, bottom } = line.getBoundingClientRect();
    return document.activeElement === line && top >= 0 && bottom <= innerHeight;
  };
  await until(() => marked.first().evaluate(isShown));
}

describe('dashboard links', needsBrowser, () => {
  const follow = browserTests({ settings: SCENE_SETTINGS });

  follow(
    'going to a seq scrolls to it and marks it',
    async (page, inorder) => {
      await sendSeqs(inorder, 'sought', range(1, 80));
      await visit(page, routeOf('sought'), 'Transcript');
      await page.getByLabel('Go to seq').fill('33');
      await page.keyboard.press('Enter');
      await landsOn(page, 33);
      await page.getByLabel('Go to seq').fill('33');
      await page.keyboard.press('Enter');
      await landsOn(page, 33);
      await page.getByLabel('Go to seq').fill('81');
      await page.keyboard.press('Enter');
      await page.getByText('This conversation has no seq 81.').waitFor();
    },
    { viewport: PHONE },
  );

  follow("a gap's link lands on its seqs, and the way back leads to the list", async (page, inorder) => {
    await sendSeqs(inorder, 'holed', [...range(1, 30), ...range(33, 60)]);
    await visit(page, '/gaps', 'holed');
    await rowOf(page, 'holed').getByRole('link').click();
    await landsOn(page, '31–32');
    await page.getByRole('main').getByRole('link', { name: 'Gaps' }).first().click();
    await page.getByRole('heading', { name: 'Gaps' }).waitFor();
  });

  follow('a link lands on its seq though large messages come before it', async (page, inorder) => {
    for (const seq of range(1, 30)) await inorder.api.append('heavy', `${seq}`.padEnd(119_000, '.'));
    await visit(page, `${routeOf('heavy')}?seq=30`, 'Transcript');
    await landsOn(page, 30);
  });

  follow('an alert opens the transcript at its seq, far from the cursor', async (page, inorder) => {
    await skipHole(inorder, 'alerted', [...range(1, 4), ...range(6, 80)]);
    await sendSeqs(inorder, 'alerted', [5]);
    await visit(page, '/alerts?kind=late', 'alerted');
    await rowOf(page, 'alerted').getByRole('link').click();
    await landsOn(page, 5);
  });

  follow(
    'an alert opens its reject behind a page of newer ones, and that leads to its conversation',
    async (page, inorder) => {
      const { id } = await rejectOf(inorder, 'refused');
      await inorder.queue.sendAll(range(1, 30).map((n) => ({ n })));
      await until(async () => (await inorder.api.list('/v1/rejects')).length > 30);
      await visit(page, '/alerts?kind=reject', `Reject ${id}`);
      await page.getByRole('link', { name: `Reject ${id}`, exact: true }).click();
      await page.locator('[aria-current=location]').getByRole('link', { name: 'refused' }).click();
      await page.getByRole('region', { name: 'Rejects' }).getByText('for refused').waitFor();

      await inorder.api.delete(`/v1/rejects/${id}`);
      await visit(page, `/rejects/${id}`, 'no longer kept');
    },
  );

  follow('a search ignores spaces at its ends, and is still there after a visit to a result', async (page, inorder) => {
    for (const id of ['pasted-1', 'other-1']) await inorder.api.append(id, 'hello');
    await visit(page, '/conversations', 'other-1');
    const search = page.getByRole('searchbox');
    await search.fill(' pasted ');
    await page.waitForURL(/\?q=pasted$/);
    const ways = [
      () => page.goBack(),
      () => page.getByRole('main').getByRole('link', { name: 'Conversations' }).click(),
    ];
    for (const goBack of ways) {
      await page.getByRole('link', { name: 'pasted-1' }).click();
      await page.getByText('Transcript').waitFor();
      await goBack();
      assert.equal(await search.inputValue(), 'pasted');
    }
  });

  follow('a search is kept even if a result is opened before the typing pause ends', async (page, inorder) => {
    await inorder.api.append('quick-1', 'hello');
    await page.clock.install();
    await visit(page, '/conversations', 'quick-1');
    await page.clock.pauseAt(Date.now() + 60_000);
    await page.getByRole('searchbox').fill('quick');
    await page.getByRole('link', { name: 'quick-1' }).click();
    await page.goBack();
    assert.match(page.url(), /\?q=quick$/);
  });
});
