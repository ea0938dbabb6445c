// A click acts once, on what the user aimed at, however the page changes meanwhile.
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { gate, pathOf, until } from '../support/index.mjs';
import {
  answer,
  browserTests,
  button,
  changesOf,
  holdRequests,
  needsBrowser,
  noticed,
  press,
  routeOf,
  rowOf,
  visit,
} from './browser.mjs';
import { failTurn, rejectOf, SCENE_SETTINGS } from './scene.mjs';

/** Presses and releases the mouse where it is. The second click of a double click has `clickCount` 2. */
async function clickInPlace(page, clickCount = 1) {
  await page.mouse.down({ clickCount });
  await page.mouse.up({ clickCount });
}

describe('dashboard clicks', needsBrowser, () => {
  const operate = browserTests({ settings: SCENE_SETTINGS });

  operate('a row that is dealt with keeps its place, so the next click finds no other', async (page, inorder) => {
    for (const id of ['row-1', 'row-2']) await failTurn(inorder, id, 'hello');
    await visit(page, '/alerts?kind=turn_failed', 'row-2');
    const changes = changesOf(page);
    const before = await rowOf(page, 'row-1').boundingBox();
    await press(rowOf(page, 'row-2'), 'Acknowledge');
    await page.getByText('No longer in this list').waitFor();
    assert.deepEqual(await rowOf(page, 'row-1').boundingBox(), before);
    await clickInPlace(page, 2);
    await clickInPlace(page);

    await page.mouse.move(0, 0);
    await page.getByText('No longer in this list').waitFor({ state: 'detached' });
    assert.equal(changes.length, 1);
  });

  operate('a double click on Split does not reach the turn that follows', async (page, inorder) => {
    await failTurn(inorder, 'split', 'one', 'two', 'three');
    await visit(page, routeOf('split'), 'Turn of seqs 1–3');
    const changes = changesOf(page);
    await press(page, 'Split');
    await noticed(page, 'split Split seqs 1–3');
    await inorder.reaches('split', { state: 'retrying' });
    await button(page, 'Retry').hover();
    await clickInPlace(page, 2);

    // The turns behind the first can only wait.
    const transcript = page.getByRole('region', { name: 'Transcript' });
    await transcript.getByText('Turn of seq 3').waitFor();
    assert.equal(await transcript.getByRole('button').count(), 0);
    assert.equal(changes.length, 1);
  });

  operate('a button stays busy until the screen shows what it did', async (page, inorder) => {
    await failTurn(inorder, 'eager', 'hello');
    await visit(page, '/turns', 'eager');
    const changes = changesOf(page);
    const release = await holdRequests(page, '**/v1/turns?*');
    await button(rowOf(page, 'eager'), 'Retry').press('Enter');
    await noticed(page, 'eager Retrying seq 1.');
    await page.keyboard.press('Enter');
    release();
    await rowOf(page, 'eager').waitFor({ state: 'detached' });
    assert.equal(changes.length, 1);
  });

  operate(
    'a reject that arrives as Delete is clicked moves nothing, and the dialog names its own',
    async (page, inorder) => {
      await rejectOf(inorder, 'meant');
      await visit(page, '/rejects', 'for meant');
      await button(page.getByRole('listitem').filter({ hasText: 'for meant' }), 'Delete').hover();
      await rejectOf(inorder, 'newcomer');
      await page.getByText('for newcomer').waitFor();
      await clickInPlace(page);
      await page.getByRole('dialog').getByText('for meant').waitFor();
      await answer(page, 'Delete');
      const left = (await inorder.api.list('/v1/rejects')).map((reject) => reject.conversationId);
      assert.deepEqual([left.includes('meant'), left.includes('newcomer')], [false, true]);
    },
  );

  operate('a button that takes the place of another under a resting pointer is not pressed', async (page, inorder) => {
    await failTurn(inorder, 'swap', 'one', 'two');
    await visit(page, routeOf('swap'), 'Turn of seqs 1–2');
    await button(page, 'Skip turn').hover();
    const { turn } = await inorder.api.conversation('swap');
    await inorder.api.act(`/v1/turns/${turn.id}/retry`, { split: true });
    await page.getByText('Waiting to try seq 1 again').waitFor();
    await clickInPlace(page);
    await noticed(page, 'nothing was done');
    assert.equal(await page.getByRole('dialog').count(), 0);
  });

  operate('a confirmed action cannot seem to be cancelled while it is in flight', async (page, inorder) => {
    await inorder.api.append('sent', 'hello');
    await visit(page, routeOf('sent'), 'Transcript');
    const release = await holdRequests(page, /\/v1\/conversations\/sent\?/);
    await press(page, 'Erase');
    await press(page, 'Erase for good');
    await page.getByText('Waiting for the answer').waitFor();
    await button(page, 'Cancel').click({ force: true });
    for (const key of ['Escape', 'Escape', 'Escape']) await page.keyboard.press(key);
    assert.ok(await page.getByRole('dialog').isVisible());
    release();
    await noticed(page, 'Erased.');
    assert.deepEqual(await inorder.api.list(pathOf('sent', '/messages')), []);
  });

  operate('retrying a turn that was given up warns that it comes out of order', async (page, inorder) => {
    await failTurn(inorder, 'passed', 'hello');
    const { turn } = await inorder.api.conversation('passed');
    await inorder.api.act(`/v1/turns/${turn.id}/skip`);
    inorder.handler.on('passed', () => {});
    await visit(page, routeOf('passed'), 'Turn of seq 1');
    await press(page, 'Retry');
    await page.getByRole('dialog', { name: 'Deliver seq 1 out of order?' }).getByText('passed').waitFor();
    await answer(page, 'Retry');
    await noticed(page, 'passed Retrying seq 1.');
    await until(() => inorder.handler.turns('passed').at(-1).outOfOrder);
  });

  operate('Cancel turn leaves alone the turn that has followed the one on screen', async (page, inorder) => {
    const turns = [gate(), gate()];
    inorder.handler.on('moved-on', ({ messages }) => turns[messages[0].seq - 1].opened);
    await inorder.api.append('moved-on', 'one');
    await visit(page, routeOf('moved-on'), 'Attempt 1');
    await press(page, 'Cancel turn');
    turns[0].open();
    await inorder.api.append('moved-on', 'two');
    await inorder.reaches('moved-on', { appliedSeq: 1, state: 'running' });
    await answer(page, 'Cancel turn');
    await noticed(page, 'nothing was cancelled');

    await page.getByText('Turn of seq 2').waitFor();
    await press(page, 'Cancel turn');
    await answer(page, 'Cancel turn');
    await noticed(page, 'Cancelled seq 2.');
    await page.getByRole('region', { name: 'Transcript' }).getByText('cancelled').waitFor();
    turns[1].open();
  });

  operate('a refusal shows the field that it names as code', async (page, inorder) => {
    await rejectOf(inorder, 'ticks');
    await visit(page, '/rejects', 'for ticks');
    await press(page.getByRole('listitem').filter({ hasText: 'for ticks' }), 'Retry');
    await page.locator('.notice code').getByText('bodie').waitFor();
    assert.doesNotMatch(await page.getByRole('main').textContent(), /`/);
  });
});
