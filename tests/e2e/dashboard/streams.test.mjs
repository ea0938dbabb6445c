// Streams, and what they can do to a turn. An installation that has none is not told about them.
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { answer, browserTests, needsBrowser, noticed, press, routeOf, visit } from './browser.mjs';
import { holdStream, sendSeqs, supersede } from './scene.mjs';

describe('the dashboard with several streams', needsBrowser, () => {
  const streams = { chat: { onNewMessage: 'restart' }, crm: { retryDelays: '1s,1s' }, orders: { concurrency: 7 } };
  const operate = browserTests({ settings: { INORDER_STREAMS: JSON.stringify(streams) } });

  operate('a stream shows its settings and its backlog, and is paused and resumed', async (page, inorder) => {
    await page.getByRole('navigation').getByRole('link', { name: 'Streams' }).click();
    const card = page.getByRole('region', { name: 'Stream orders' });
    await card.getByText('Settings in force').press('Enter');
    await card.getByText('concurrency7').waitFor();
    await press(card, 'Pause stream');
    await answer(page, 'Pause');
    await inorder.api.append('orders:1', 'hello');
    await card.getByText('Backlog1').waitFor();

    await visit(page, '/', 'Delivery is held up');
    await page.getByRole('link', { name: 'The stream orders is paused.' }).click();
    assert.deepEqual(inorder.handler.turns('orders:1'), []);
    await press(page.locator('[aria-current=location]'), 'Resume stream');
    await noticed(page, 'Resumed the stream orders.');
    await inorder.reaches('orders:1', { appliedSeq: 1 });
  });

  operate(
    "a held stream shows on every page with the handler's last answer, until it is back",
    async (page, inorder) => {
      const ids = await holdStream(inorder, 'crm');
      await visit(page, '/rejects', 'The stream crm is held.');
      const banner = page.getByRole('region', { name: 'Stopped streams' });
      await banner.getByText('HTTP 503').waitFor();
      for (const id of ids) inorder.handler.on(id, () => {});
      await banner.waitFor({ state: 'detached' });
    },
  );

  operate('a superseded turn is shown, and its messages belong to the turn that replaced it', async (page, inorder) => {
    await supersede(inorder, 'chat:ada');
    await visit(page, routeOf('chat:ada'), 'Restarted with a newer message');
    const turn = page.getByRole('listitem').filter({ hasText: 'Book me a table' });
    assert.match(await turn.textContent(), /^doneTurn of seqs 1–2.*For four/);
  });
});

describe('the dashboard with one stream', needsBrowser, () => {
  const operate = browserTests({ settings: { GAP_TIMEOUT: '200ms' }, source: 'webhook', probe: true });

  operate('no screen speaks of streams or databases, and the settings are one link away', async (page, inorder) => {
    await inorder.api.append('plain', 'hello');
    for (const route of [routeOf('plain'), '/conversations', '/gaps', '/turns', '/rejects', '/alerts', '/']) {
      await visit(page, route, /./);
      assert.doesNotMatch(await page.locator('body').textContent(), /stream|database/i, route);
    }
    await page.getByRole('link', { name: 'Settings' }).click();
    await page.getByText('Settings in force').click();
    await page.getByText('gapTimeout').waitFor();
  });

  operate('a gap whose clock is waiting says why', async (page, inorder) => {
    await inorder.probe.showQueueBacklog(1000, Date.now() - 60_000);
    try {
      await inorder.queue.send({ conversationId: 'delayed', seq: 2 });
      await visit(page, routeOf('delayed'), 'The queue still holds older messages');
    } finally {
      await inorder.probe.showQueueBacklog(0);
    }
  });

  operate('a message that is fetched back from the source is counted', async (page, inorder) => {
    inorder.source.respond = () => ({ json: { messages: [{ conversationId: 'mended', seq: 2 }] } });
    await sendSeqs(inorder, 'mended', [1, 3]);
    await page.getByRole('list', { name: 'Figures' }).getByText('Fetched back1').waitFor();
  });
});
