// Events from senders that cannot be changed, as real queues carry them.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { pick, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({
  probe: true,
  queues: ['order-events', 'old-order-events', 'clicks'],
  settings: {
    INORDER_STREAMS: {
      orders: { queue: ['order-events', 'old-order-events'], keyPath: '/order/id', seqPath: '/version' },
      clicks: { queue: 'clicks', keyPath: '/user' },
    },
  },
});
after(() => inorder.stop());
const { api, handler, probe } = inorder;
const order = (id, version) => ({ order: { id }, version, note: 'kept whole' });
const rejectNaming = (text) => inorder.listed('/v1/rejects', {}, ({ message }) => message.includes(text));

describe("with the sender's own numbers", () => {
  test('events from either of its queues, or over HTTP, are put in order and delivered whole', async () => {
    await inorder.queueNamed('order-events').sendAll([order(7, 3), order(7, 3)]);
    await inorder.queueNamed('old-order-events').send(order(7, 2));
    const receipt = await api.act('/v1/streams/orders/messages', order(7, 1));
    assert.deepEqual(pick(receipt, 'conversationId', 'seq'), { conversationId: 'orders:7', seq: 1 });
    await inorder.reaches('orders:7', { appliedSeq: 3 });
    assert.deepEqual(
      handler.bodies('orders:7'),
      [1, 2, 3].map((version) => order(7, version)),
    );
  });

  test('a key beyond 2^53 is exact as text, and refused as a JavaScript number', async () => {
    const text = '{"order":{"id":9007199254740993},"version":1}';
    await inorder.queueNamed('order-events').send(text, { contentType: 'text' });
    await inorder.reaches('orders:9007199254740993', { appliedSeq: 1 });
    await inorder.queueNamed('order-events').send(JSON.parse(text), { contentType: 'v8' });
    await rejectNaming('round');
    assert.equal(await api.conversation('orders:9007199254740992'), undefined);
  });
});

describe('stamped on arrival', () => {
  test('with no id, equal events are kept apart, and a redelivery is not', async () => {
    await probe.reset();
    await probe.inject('d1-commits-then-fails', { match: 'same click', times: 1 });
    await inorder.queueNamed('clicks').sendAll(Array(2).fill({ user: 'u', what: 'same click' }));
    await until(async () => (await probe.counts()).queueMessagesReceived > 2);
    await inorder.flush();
    await inorder.reaches('clicks:u', { headSeq: 2, appliedSeq: 2 });
  });
});
