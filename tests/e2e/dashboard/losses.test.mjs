// The page says of each seq what the server says, and a loss stays in sight until it is dealt with.
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { pathOf, range, TOKENS, until } from '../support/index.mjs';
import {
  answer,
  browserTests,
  button,
  needsBrowser,
  noticed,
  press,
  routeOf,
  rowOf,
  stripOf,
  visit,
} from './browser.mjs';
import { rejectOf, SCENE_SETTINGS, sendSeqs, skipHole } from './scene.mjs';

const replayedSeqs = ({ handler }, id) =>
  handler
    .turns(id)
    .filter((turn) => turn.outOfOrder)
    .flatMap((turn) => turn.messages.map(({ seq }) => seq));

describe('losses on the dashboard', needsBrowser, () => {
  const operate = browserTests({ settings: { ...SCENE_SETTINGS, INORDER_STREAMS: '{"lossy":{"onGap":"skip"}}' } });

  operate('a late message is replayed once, even from a page that is out of date', async (page, inorder) => {
    await skipHole(inorder, 'once', [1, 4]);
    await sendSeqs(inorder, 'once', [2]);
    const stale = await page.context().newPage();
    await stale.goto(`${inorder.url}/#token=${TOKENS.admin}`);
    await button(stale, 'Sign out').waitFor();
    for (const tab of [stale, page]) {
      await visit(tab, '/gaps?status=skipped&conversation=once', 'Not delivered: seq 2');
      await press(tab, 'Replay');
    }
    await answer(page, 'Replay');
    await noticed(page, 'Replaying 1 late message.');
    await answer(stale, 'Replay');
    await noticed(stale, 'Nothing was left to replay.');

    await inorder.reaches('once', { state: 'idle' });
    await page.reload();
    await page.getByText('nothing is left to replay').waitFor();
    assert.equal(await button(page, 'Replay').count(), 0);
    assert.deepEqual(replayedSeqs(inorder, 'once'), [2]);
  });

  operate('a late message that was erased is not offered for replay', async (page, inorder) => {
    await skipHole(inorder, 'wiped', [1, 3]);
    await sendSeqs(inorder, 'wiped', [2]);
    await inorder.api.delete(pathOf('wiped'));
    await visit(page, '/gaps?status=skipped&conversation=wiped', 'nothing is left to replay');
    assert.equal(await button(page, 'Replay').count(), 0);
  });

  operate(
    'a partly skipped gap says what is awaited, lost and late, and a skip says what it did',
    async (page, inorder) => {
      await sendSeqs(inorder, 'mixed', [1, 10]);
      const { gapId } = await inorder.reaches('mixed', { state: 'gap' });
      await inorder.api.act(`/v1/gaps/${gapId}/skip`, { throughSeq: 5 });
      await sendSeqs(inorder, 'mixed', [3]);
      await visit(page, '/gaps?conversation=mixed', 'Not delivered: seq 3');
      assert.deepEqual(await rowOf(page, 'mixed').locator('b').allTextContents(), [
        'Waiting for seqs 6–9',
        'Went on without seqs 2, 4–5',
        'Not delivered: seq 3',
      ]);

      await press(page, 'Skip gap');
      await page.getByRole('dialog', { name: 'Skip seqs 6–9?' }).getByText('4 missing messages').waitFor();
      await page.getByLabel('Skip through seq').fill('7');
      await sendSeqs(inorder, 'mixed', [6, 7]);
      await answer(page, 'Skip');
      await noticed(page, 'Skipped nothing: seqs 6–7 arrived.');
    },
  );

  operate('a replay made 45 turns later is in the transcript, queued and then done', async (page, inorder) => {
    await skipHole(inorder, 'distant', [1, 3]);
    for (const seq of range(4, 48)) {
      await sendSeqs(inorder, 'distant', [seq]);
      await inorder.reaches('distant', { appliedSeq: seq });
    }
    await sendSeqs(inorder, 'distant', [2]);
    await inorder.api.act(pathOf('distant', '/pause'));
    await visit(page, `${routeOf('distant')}?seq=2`, 'Only a replay delivers it');
    const transcript = page.getByRole('region', { name: 'Transcript' });
    await press(transcript, 'Replay');
    await answer(page, 'Replay');
    const replay = transcript.getByRole('listitem').filter({ has: page.getByText('Turn of seq 2', { exact: true }) });
    await replay.getByText('queued').waitFor();
    assert.equal(await transcript.getByRole('button').count(), 0);
    await press(page, 'Resume');
    await replay.getByText('done').waitFor();
    await button(page, 'seq 2: applied').waitFor();
  });

  operate('the first of 110 gaps still reads as skipped', async (page, inorder) => {
    await sendSeqs(
      inorder,
      'lossy:sieve',
      range(0, 110).map((n) => 2 * n + 1),
    );
    await inorder.reaches('lossy:sieve', { appliedSeq: 221 });
    await visit(page, `${routeOf('lossy:sieve')}?seq=2`, 'Transcript');
    assert.deepEqual((await stripOf(page)).slice(0, 3), ['seq 1: applied', 'seq 2: skipped', 'seq 3: applied']);
  });

  operate('a gap with more ranges than a list shows is counted and replayed whole', async (page, inorder) => {
    await skipHole(inorder, 'combed', [1, 60]);
    await sendSeqs(
      inorder,
      'combed',
      range(1, 25).map((n) => 2 * n),
    );
    await visit(page, '/gaps?status=late&conversation=combed', 'At least 20 late messages');
    await press(page, 'Replay');
    await page.getByRole('dialog', { name: 'Replay 25 late messages?' }).waitFor();
    await answer(page, 'Replay');
    await noticed(page, 'Replaying 25 late messages.');
  });

  operate('what was applied inside a gap, and then erased, does not read as skipped', async (page, inorder) => {
    await sendSeqs(inorder, 'halved', [1, 5]);
    await inorder.reaches('halved', { state: 'gap' });
    await sendSeqs(inorder, 'halved', [2]);
    await inorder.reaches('halved', { appliedSeq: 2 });
    await inorder.api.delete(pathOf('halved'));
    await visit(page, `${routeOf('halved')}?seq=2`, 'Transcript');
    await page.locator('[aria-current=location]').getByText('Erased or expired').waitFor();
  });

  operate(
    'a reject that is corrected after its seq was skipped says so, and offers the replay',
    async (page, inorder) => {
      await rejectOf(inorder, 'belated', 2);
      await skipHole(inorder, 'belated', [1, 3]);
      await visit(page, '/rejects?conversation=belated', 'for belated');
      await press(page, 'Correct and resubmit');
      const envelope = page.getByLabel('Envelope');
      await envelope.fill((await envelope.inputValue()).replace('bodie', 'body'));
      await answer(page, 'Resubmit');
      await page.locator('.notice.warn').getByText('Seq 2: late, and not delivered').waitFor();
      await press(page, 'Replay');
      await answer(page, 'Replay');
      await until(() => replayedSeqs(inorder, 'belated').join() === '2');
    },
  );

  operate('a reject of several envelopes is resubmitted whole, and none is dropped unasked', async (page, inorder) => {
    const lines = range(1, 3).map((seq) => `{"conversationId":"several","seq":${seq},"body":${seq}.0}`);
    await inorder.queue.send(`[\n${lines.join(',\n')}`, { contentType: 'text' });
    await visit(page, '/rejects?code=invalid_json', 'several');
    await press(page, 'Correct and resubmit');
    await page.getByLabel('3 envelopes').fill(lines[0]);
    await press(page, 'Resubmit');
    await page.getByRole('alert').getByText('That is 1 of 3').waitFor();
    await page.getByLabel('3 envelopes').fill(lines.join('\n'));
    await answer(page, 'Resubmit');
    await noticed(page, '3 messages: stored');
    await inorder.reaches('several', { appliedSeq: 3 });
  });

  operate('a wild seq is truncated, and a conversation is forgotten', async (page, inorder) => {
    await sendSeqs(inorder, 'wild', [1, 4998, 5000]);
    await visit(page, routeOf('wild'), 'Deadline passed');
    await button(page, 'Remove wild seq').first().click();
    await page.getByLabel('Keep through seq').fill('4998');
    await page.getByText('1 stored message will be rejected').waitFor();
    await page.getByLabel('Keep through seq').fill('1');
    await page.getByText('2 stored messages will be rejected').waitFor();
    await answer(page, 'Truncate');
    await noticed(page, 'The head is now 1.');
    const rejects = page.getByRole('region', { name: 'Rejects' });
    await rejects.getByText('5000').first().waitFor();
    await button(rejects, 'Retry').first().click();
    await page.getByText('Retry it with the same seq?').waitFor();
    await answer(page, 'Cancel');

    await press(page, 'Forget');
    await answer(page, 'Forget for good');
    await page.getByText('No such conversation').waitFor();
    assert.equal(await inorder.api.conversation('wild'), undefined);
  });
});
