// Each count opens its list, and a bulk action takes what that list held and nothing else.
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { pathOf, range, until } from '../support/index.mjs';
import { answer, browserTests, holdRequests, needsBrowser, noticed, press, rowOf, visit } from './browser.mjs';
import { failTurn, rejectOf, SCENE_SETTINGS, sendSeqs, skipHole } from './scene.mjs';

const idsIn = async ({ api }, path, query) => (await api.list(path, query)).map((item) => item.conversationId);

describe("the overview's counts of losses", needsBrowser, () => {
  const operate = browserTests({ settings: SCENE_SETTINGS });

  operate('are whole, open their lists, and return to zero', async (page, inorder) => {
    await Promise.all(range(1, 7).map((n) => skipHole(inorder, `gapped-${n}`, [1, 4])));
    for (const n of [1, 2]) await sendSeqs(inorder, `gapped-${n}`, [2]);
    await sendSeqs(inorder, 'blocked', [2]);
    await failTurn(inorder, 'failed', 'hello');
    await rejectOf(inorder, 'refused');
    const losses = page.getByRole('list', { name: 'Losses' });
    const show = (counts) =>
      until(async () => (await losses.locator('strong').allTextContents()).join() === counts.join());
    await show([13, 2, 1, 1]);
    await page.getByText('only 4 are shown').waitFor();

    for (const [list, action, question, confirm, report] of [
      ['Late messages', 'Replay all', 'Replay 2 late messages?', 'Replay all', 'Replaying 2 late messages.'],
      ['Missing messages', 'Skip all shown', 'Skip the 1 open gap on this page?', 'Skip all', 'Skipped 1 gap.'],
      [
        'Missing messages',
        'Dismiss all',
        'Accept the loss of 13 skipped messages?',
        'Dismiss all',
        'Dismissed 8 gaps.',
      ],
      ['Failed turns', 'Dismiss all', 'Give up 1 failed turn?', 'Dismiss all', 'Dismissed 1 turn.'],
      ['Rejects', 'Delete all', 'Delete 1 reject?', 'Delete all', 'Deleted 1 reject.'],
    ]) {
      await losses.getByRole('link', { name: list }).click();
      await press(page, action);
      await page.getByRole('dialog', { name: question }).waitFor();
      await answer(page, confirm);
      await noticed(page, report);
      await page.goBack();
    }
    await show([0, 0, 0, 0]);
    await page.getByRole('heading', { name: 'No conversation is stuck', exact: true }).waitFor();
  });
});

describe('bulk actions on the dashboard', needsBrowser, () => {
  // Each test has a stream to itself.
  const streams = { acks: {}, flood: {}, kept: {}, turns: {}, tabs: {}, gaps: {} };
  const operate = browserTests({ settings: { ...SCENE_SETTINGS, INORDER_STREAMS: JSON.stringify(streams) } });

  operate('Acknowledge all leaves an alert that was never shown, and those of other streams', async (page, inorder) => {
    for (const id of ['acks:seen', 'elsewhere']) await failTurn(inorder, id, 'hello');
    await visit(page, '/alerts', 'elsewhere');
    await page.getByLabel('Filter by stream').selectOption('acks');
    await rowOf(page, 'elsewhere').waitFor({ state: 'detached' });
    await rowOf(page, 'acks:seen').waitFor();
    const release = await holdRequests(page, '**/v1/alerts?*');
    await failTurn(inorder, 'acks:unseen', 'hello');
    await press(page, 'Acknowledge all');
    await noticed(page, 'Acknowledged 1 alert.');
    release();
    const left = await idsIn(inorder, '/v1/alerts', { acknowledged: false });
    assert.deepEqual(left.slice(0, 2), ['acks:unseen', 'elsewhere']);
  });

  operate('Acknowledge all asks before it takes the pages that are not shown', async (page, inorder) => {
    await Promise.all(range(1, 30).map((n) => sendSeqs(inorder, `flood:${n}`, [2])));
    await visit(page, '/alerts?stream=flood', '30 new alerts');
    await press(page, 'Acknowledge all');
    await page.getByRole('dialog', { name: 'Acknowledge 30 new alerts?' }).getByText('Only the stream flood').waitFor();
    await answer(page, 'Acknowledge all');
    await noticed(page, 'Acknowledged 30 alerts.');
  });

  operate('Retry all says that rejects remain, and Delete all spares one that came later', async (page, inorder) => {
    await rejectOf(inorder, 'kept:seen');
    await visit(page, '/rejects?stream=kept', 'for kept:seen');
    await press(page, 'Retry all');
    await answer(page, 'Retry all');
    await noticed(page, 'Accepted 0 rejects. Others are still rejected.');
    await press(page, 'Delete all');
    await rejectOf(inorder, 'kept:unseen');
    await answer(page, 'Delete all');
    assert.deepEqual(await idsIn(inorder, '/v1/rejects', { stream: 'kept' }), ['kept:unseen']);
  });

  operate(
    'Dismiss all spares a turn that failed, or a gap that was flagged, after the question',
    async (page, inorder) => {
      await failTurn(inorder, 'turns:seen', 'hello');
      await visit(page, '/turns?stream=turns', 'turns:seen');
      await press(page, 'Dismiss all');
      await failTurn(inorder, 'turns:unseen', 'hello');
      await answer(page, 'Dismiss all');
      const failed = await idsIn(inorder, '/v1/turns', { stream: 'turns', status: 'failed', dismissed: false });
      assert.deepEqual(failed, ['turns:unseen']);
      await visit(page, '/turns?stream=turns&status=dismissed', 'turns:seen');

      await skipHole(inorder, 'gaps:seen', [2]);
      await visit(page, '/gaps?stream=gaps&status=missing', 'gaps:seen');
      await press(page, 'Dismiss all');
      await skipHole(inorder, 'gaps:unseen', [2]);
      await answer(page, 'Dismiss all');
      assert.deepEqual(await idsIn(inorder, '/v1/gaps', { stream: 'gaps', dismissed: false }), ['gaps:unseen']);
    },
  );

  operate('the Retrying tab counts what it lists, and turns that only wait are apart', async (page, inorder) => {
    await failTurn(inorder, 'tabs:split', 'one', 'two', 'three');
    const { turn } = await inorder.api.read(pathOf('tabs:split'));
    await inorder.api.act(`/v1/turns/${turn.id}/retry`, { split: true });
    await inorder.reaches('tabs:split', { state: 'retrying' });
    await visit(page, '/turns?stream=tabs&status=retrying', '1 retrying turn');
    await page.getByRole('link', { name: 'retrying 1' }).waitFor();
    assert.equal(await rowOf(page, 'tabs:split').count(), 1);
    await visit(page, '/turns?stream=tabs&status=queued', 'Not run yet');
    assert.equal(await rowOf(page, 'tabs:split').count(), 2);
    assert.equal(await page.getByRole('table').getByRole('button').count(), 0);
  });
});
