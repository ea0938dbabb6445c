// An operator at work: each action is pressed in the browser, and its effect checked at the handler.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { pathOf, range, startInorder, until } from '../support/index.mjs';
import {
  answer,
  button,
  launch,
  needsBrowser,
  press,
  routeOf,
  rowOf,
  stripBecomes,
  visit,
  withPage,
} from './browser.mjs';
import { exhaust, failTurn, SCENE_SETTINGS, sendSeqs } from './scene.mjs';

describe('dashboard actions', needsBrowser, () => {
  let inorder;
  let browser;
  before(async () => {
    inorder = await startInorder({ settings: SCENE_SETTINGS });
    browser = await launch();
  });
  after(() => Promise.all([browser?.close(), inorder?.stop()]));

  const operate = (name, use) => test(name, () => withPage(browser, inorder.url, {}, use));
  const append = (conversationId, ...bodies) => inorder.api.appendAll(bodies.map((body) => ({ conversationId, body })));

  operate('a gap appears by itself, and two clicks skip it', async (page) => {
    await visit(page, '/', 'No open gaps');
    await inorder.queue.sendAll([1, 4].map((seq) => ({ conversationId: 'lossy', seq, body: seq })));
    await page.getByText('Waiting for seqs 2–3').waitFor();
    await until(async () => (await page.title()).startsWith('(1) '));

    await press(page, 'Skip gap');
    await answer(page, 'Cancel');
    assert.equal((await inorder.api.conversation('lossy')).state, 'gap');

    await press(page, 'Skip gap');
    await answer(page, 'Skip');
    await page.getByText('No open gaps').waitFor();
    await inorder.reaches('lossy', { appliedSeq: 4 });
    assert.deepEqual(inorder.handler.turns('lossy').at(-1).skipped, [{ fromSeq: 2, toSeq: 3, reason: 'gap' }]);
  });

  operate('part of a gap is skipped, and a late message is replayed', async (page) => {
    await sendSeqs(inorder, 'partly', [1, 5]);
    await inorder.reaches('partly', { state: 'gap' });
    await visit(page, routeOf('partly'), 'Deadline passed');
    await press(page, 'Skip gap');
    await page.getByLabel('Skip through seq').fill('3');
    await answer(page, 'Skip');
    await inorder.reaches('partly', { appliedSeq: 3 });
    await sendSeqs(inorder, 'partly', [2]);
    await stripBecomes(page, [
      'seq 1: applied',
      'seq 2: late',
      'seq 3: skipped',
      'cursor',
      'seq 4: missing',
      'seq 5: buffered',
    ]);

    await sendSeqs(inorder, 'partly', [4]);
    await inorder.reaches('partly', { state: 'idle' });
    await press(page.getByRole('region', { name: 'Transcript' }), 'Replay');
    await answer(page, 'Replay');
    const replayed = await until(() => inorder.handler.turns('partly').find((turn) => turn.outOfOrder));
    assert.deepEqual(
      replayed.messages.map(({ seq }) => seq),
      [2],
    );
  });

  operate('a failed turn shows its error, and is retried', async (page) => {
    await failTurn(inorder, 'flaky', 'hello');
    await visit(page, '/turns', 'out of stock');
    inorder.handler.on('flaky', () => ({ json: { reply: 'back in stock' } }));
    await press(rowOf(page, 'flaky'), 'Retry');
    await page.getByText('No failed turns').waitFor();
    await visit(page, routeOf('flaky'), 'back in stock');
    assert.deepEqual(inorder.handler.seqs('flaky'), [1, 1, 1]);
  });

  operate('retry all runs every failed turn', async (page) => {
    const ids = ['outage-1', 'outage-2'];
    for (const id of ids) await failTurn(inorder, id, 'hello');
    for (const id of ids) inorder.handler.on(id, () => {});
    await visit(page, '/turns', 'outage-2');
    await press(page, 'Retry all');
    await answer(page, 'Retry all');
    await page.getByText('Retrying 2 turns.').waitFor();
    for (const id of ids) await inorder.reaches(id, { state: 'idle', appliedSeq: 1 });
  });

  operate('a split and a skip get good messages past a poison one', async (page) => {
    await failTurn(inorder, 'poisoned', 'good', 'bad', 'good');
    inorder.handler.on('poisoned', ({ messages }) => ({ status: messages[0].body === 'bad' ? 500 : 200 }));
    await visit(page, routeOf('poisoned'), 'Turn of seqs 1–3');
    await press(page, 'Split');
    await inorder.reaches('poisoned', { state: 'retrying', appliedSeq: 1 });
    const status = page.getByRole('region', { name: 'Status' });
    await button(page, 'seq 1: applied').waitFor();
    await press(status, 'Skip turn');
    await page.getByRole('dialog', { name: 'Give up seq 2?' }).waitFor();
    await answer(page, 'Skip');
    await stripBecomes(page, ['seq 1: applied', 'seq 2: failed', 'seq 3: applied', 'cursor']);
  });

  operate('a conversation is paused, resumed and erased', async (page) => {
    await append('private', 'first secret');
    await visit(page, routeOf('private'), 'Nothing is waiting');
    await press(page, 'Pause');
    await button(page, 'Resume').waitFor();
    await append('private', 'second secret');
    await button(page, 'seq 2: waiting').waitFor();
    await press(page, 'Resume');
    await button(page, 'seq 2: applied').waitFor();

    await press(page, 'Erase');
    await answer(page, 'Erase for good');
    await page.getByText('first secret').waitFor({ state: 'detached' });
    assert.deepEqual(await inorder.api.list(pathOf('private', '/messages')), []);
  });

  operate('a reject is corrected with its numbers intact, and another is deleted', async (page) => {
    const wrong = '{"conversationId":"typo","seq":1,"bodie":{"price":1.10,"id":12345678901234567890}}';
    await inorder.queue.sendAll([wrong, 'not json'], { contentType: 'text' });
    await until(async () => (await inorder.api.list('/v1/rejects')).length === 2);
    await visit(page, '/rejects', 'unknown_field');
    await press(page.getByRole('listitem').filter({ hasText: 'unknown_field' }), 'Correct and resubmit');

    const dialog = page.getByRole('dialog');
    const draft = await dialog.getByLabel('Envelope').inputValue();
    for (const [text, refusal] of [
      ['{', 'That is not JSON'],
      [draft, 'bodie'],
    ]) {
      await dialog.getByLabel('Envelope').fill(text);
      await press(dialog, 'Resubmit');
      await dialog.getByRole('alert').getByText(refusal).waitFor();
    }
    await dialog.getByLabel('Envelope').fill(draft.replace('bodie', 'body'));
    await answer(page, 'Resubmit');
    const call = await until(() => inorder.handler.callsFor('typo')[0]);
    assert.match(call.text, /"price":\s*1\.10,\s*"id":\s*12345678901234567890/);

    await page.getByText('unknown_field').waitFor({ state: 'detached' });
    await press(page, 'Delete');
    await answer(page, 'Delete');
    await page.getByText('No rejects').waitFor();
  });

  operate('alerts are acknowledged one at a time, or all at once', async (page) => {
    await inorder.api.act('/v1/alerts/ack');
    for (const id of ['noisy-1', 'noisy-2']) await failTurn(inorder, id, 'hello');
    await visit(page, '/alerts', 'noisy-2');
    await press(rowOf(page, 'noisy-1'), 'Acknowledge');
    await rowOf(page, 'noisy-1').waitFor({ state: 'detached' });
    const left = await inorder.api.list('/v1/alerts', { acknowledged: false });
    assert.deepEqual(
      left.map((alert) => alert.conversationId),
      ['noisy-2'],
    );
    await press(page, 'Acknowledge all');
    await page.getByText('No new alerts').waitFor();
  });

  operate('a gap is skipped by keyboard, and a stray Enter gives nothing up', async (page) => {
    await sendSeqs(inorder, 'keys', [2]);
    await visit(page, '/gaps', 'keys');
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    for (let tabs = 0; (await focused()) !== 'Skip gap'; tabs++) {
      assert.ok(tabs < 10, 'Tab does not reach the button');
      await page.keyboard.press('Tab');
    }
    for (const [keys, state] of [
      [['Enter'], 'gap'],
      [['Tab', 'Enter'], 'idle'],
    ]) {
      await page.keyboard.press('Enter');
      await page.getByRole('dialog').waitFor();
      for (const key of keys) await page.keyboard.press(key);
      await page.getByRole('dialog').waitFor({ state: 'detached' });
      await inorder.reaches('keys', { state });
    }
  });

  operate("a closed dialog's late `close` event leaves the next question open", async (page) => {
    await append('twice', 'hello');
    await visit(page, routeOf('twice'), 'Nothing is waiting');
    await press(page, 'Erase');
    await page.getByRole('dialog').waitFor();
    // The browser sends `close` with a later frame, so this asks again before it comes.
    await button(page, 'Erase').evaluate(async (erase) => {
      const first = document.querySelector('dialog');
      const closed = new Promise((resolve) => first.addEventListener('close', resolve));
      first.close();
      erase.click();
      await closed;
      await new Promise(requestAnimationFrame);
    });
    assert.equal(await page.getByRole('dialog').count(), 1);
    await answer(page, 'Cancel');
  });

  operate('markup in ids, bodies, replies and errors stays text', async (page) => {
    const markup = '<img src=x onerror=alert(1)><script>alert(2)</script><b id=injected>&amp;</b>';
    const id = `a/b?c#d%2F+${markup}`;
    inorder.handler.on(id, ({ messages }) =>
      messages[0].seq === 1 ? { json: { reply: `re ${markup}` } } : { status: 500, text: `no ${markup}` },
    );
    await append(id, markup);
    await inorder.reaches(id, { appliedSeq: 1 });
    await inorder.api.act('/v1/messages', `{"conversationId":${JSON.stringify(id)},"body":{"2":1.0,"1":1e400}}`);
    await exhaust(inorder, id);
    await inorder.queue.send(markup, { contentType: 'text' });

    const injected = page.locator('main img, main script, #injected');
    for (const route of ['/', '/rejects', '/alerts', '/turns', '/conversations']) {
      await visit(page, route, markup);
      assert.equal(await injected.count(), 0, route);
    }
    await page.getByRole('link', { name: id }).click();
    const transcript = page.getByRole('region', { name: 'Transcript' });
    for (const text of [markup, `re ${markup}`, '{"2": 1.0, "1": 1e400}']) {
      await transcript.getByText(text, { exact: true }).waitFor();
    }
    await transcript.getByText(`no ${markup}`).waitFor();
    assert.equal(await page.getByRole('heading', { level: 1 }).textContent(), id);
    assert.equal(await injected.count(), 0);
  });

  operate('a search and its page are kept in the URL', async (page) => {
    await inorder.api.appendAll(range(10, 39).map((n) => ({ conversationId: `found+${n}`, deliver: false })));
    await visit(page, '/conversations?state=idle', 'found+10');
    await page.getByRole('searchbox').fill('found+');
    await page.waitForURL(/#\/conversations\?state=idle&q=found%2B$/);
    await page.getByText('found+34').waitFor();
    await page.getByRole('link', { name: 'Next page' }).click();
    await page.reload();
    await page.getByText('found+39').waitFor();
    assert.deepEqual(
      await page.locator('td.name').allTextContents(),
      range(35, 39).map((n) => `found+${n}`),
    );
    assert.equal(await page.getByRole('searchbox').inputValue(), 'found+');
  });

  operate('a long conversation opens at its cursor, and can be read anywhere', async (page) => {
    inorder.handler.on('long', ({ messages }) => ({ json: { reply: `reply to ${messages[0].seq}.` } }));
    for (const seq of range(1, 70)) {
      await append('long', `message ${seq}.`);
      await inorder.reaches('long', { appliedSeq: seq });
    }
    await visit(page, routeOf('long'), 'reply to 70.');
    await page.getByRole('link', { name: 'Earlier' }).click();
    await page.getByText('reply to 31.').waitFor();
    await page.getByLabel('Go to seq').fill('2');
    await page.keyboard.press('Enter');
    await page.getByText('reply to 1.').waitFor();
    await page.getByRole('link', { name: 'Later' }).click();
    await page.getByText('reply to 21.').waitFor();
    assert.equal(await page.getByText(/^message \d+\.$/).count(), 20);
  });
});
