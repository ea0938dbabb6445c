// Streams that are set as an object, each with a binding of its own. Their rules are in tests/native/streams.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { SIGNING_SECRET, startInorder, TOKENS } from '../support/index.mjs';

const streamNamed = async ({ api }, name) => (await api.list('/v1/streams')).find((stream) => stream.name === name);

describe('one installation, several workloads', async () => {
  const inorder = await startInorder({
    handlerBindings: ['ORDERS'],
    settings: {
      ON_GAP: 'skip',
      GAP_TIMEOUT: '200ms',
      INORDER_STREAMS: {
        orders: { onGap: 'block', handlerBinding: 'ORDERS' },
        chat: { prefix: 'sms:', turnQuiet: '1h', turnWindow: '2h' },
      },
    },
  });
  after(() => inorder.stop());
  const { api, handler } = inorder;

  test('orders block on a gap and go to their own handler, while the default skips and chat waits', async () => {
    await api.append('sms:1', 'hello');
    await inorder.queue.send(
      ['orders:1', 'plain'].flatMap((conversationId) => [1, 3].map((seq) => ({ conversationId, seq }))),
    );
    await inorder.reaches('plain', { appliedSeq: 3, stream: 'default' });
    await inorder.reaches('orders:1', { appliedSeq: 1, state: 'gap', stream: 'orders' });
    await inorder.reaches('sms:1', { appliedSeq: 0, state: 'ready', stream: 'chat' });

    const [{ path, turn }] = handler.callsFor('orders:1');
    assert.deepEqual([path, turn.stream], ['/ORDERS', 'orders']);
    for (const list of ['/v1/conversations', '/v1/gaps', '/v1/alerts']) {
      const items = await api.list(list, { stream: 'orders' });
      assert.deepEqual(
        items.map(({ conversationId }) => conversationId),
        ['orders:1'],
        list,
      );
    }
    assert.equal((await api.read('/v1/stats?stream=chat')).backlog, 1);
    assert.match((await api.get('/metrics')).text, /stream="chat"\S* 1\b/);
  });

  test('GET /v1/streams gives the settings in force, and no secret', async () => {
    const { prefix, state, settings } = await streamNamed(inorder, 'chat');
    assert.deepEqual([prefix, state, settings.onGap], ['sms:', 'active', 'skip']);
    assert.equal((await streamNamed(inorder, 'orders')).settings.onGap, 'block');
    const { text } = await api.get('/v1/streams');
    for (const secret of [SIGNING_SECRET, TOKENS.admin]) assert.ok(!text.includes(secret));
  });
});
