// Events from senders that cannot be changed, and queues that are moved over while they run.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { assertProblem, pick, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({
  probe: true,
  queues: ['order-events', 'old-order-events', 'uploads', 'clicks', 'live'],
  settings: {
    INORDER_STREAMS: {
      orders: { queue: ['order-events', 'old-order-events'], keyPath: '/order/id', seqPath: '/version' },
      files: { queue: 'uploads', keyPath: '/object/key', idPath: '/id' },
      clicks: { queue: 'clicks', keyPath: '/user' },
      live: { queue: 'live', keyPath: '/key', seqPath: '/n', startSeq: 'lowest', gapTimeout: '2s' },
      zero: { startSeq: 0 },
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

  test("an event that lacks a path's value is a reject, or a 422, that names the path", async () => {
    await inorder.queueNamed('order-events').send({ order: { id: 8 } });
    const [reject] = await rejectNaming('/version');
    const response = await api.post('/v1/streams/orders/messages', { version: 1 });
    assert.match(assertProblem(response, 422, 'invalid_field').detail, /\/order\/id/);

    await api.act(`/v1/rejects/${reject.id}/retry`, { envelope: order(8, 1) });
    await inorder.reaches('orders:8', { appliedSeq: 1 });
  });

  test('a key beyond 2^53 is exact as text, and refused as a JavaScript number', async () => {
    const text = '{"order":{"id":9007199254740993},"version":1}';
    await inorder.queueNamed('order-events').send(text, { contentType: 'text' });
    await inorder.reaches('orders:9007199254740993', { appliedSeq: 1 });
    await inorder.queueNamed('order-events').send(JSON.parse(text), { contentType: 'v8' });
    await rejectNaming('round');
    assert.equal(await api.conversation('orders:9007199254740992'), undefined);
  });

  test('with START_SEQ=lowest, a live queue moves over with no gap and no reject', async () => {
    await inorder.queueNamed('live').sendAll([500_002, 500_000, 500_001].map((n) => ({ key: 'old', n })));
    await inorder.queueNamed('live').sendAll([2, 1].map((n) => ({ key: 'new', n })));
    await inorder.reaches('live:new', { appliedSeq: 2 });
    await inorder.reaches('live:old', { appliedSeq: 500_002 });
    assert.deepEqual(handler.seqs('live:old'), [500_000, 500_001, 500_002]);
    assert.deepEqual(handler.turns('live:old')[0].skipped, []);
    for (const list of ['/v1/gaps', '/v1/rejects']) assert.deepEqual(await api.list(list, { stream: 'live' }), []);
  });

  test('with START_SEQ=0, seq 0 is the first', async () => {
    await inorder.queue.sendAll([1, 0].map((seq) => ({ conversationId: 'zero:c', seq })));
    await inorder.reaches('zero:c', { appliedSeq: 1 });
    assert.deepEqual(handler.seqs('zero:c'), [0, 1]);
  });
});

describe('stamped on arrival', () => {
  test('an event that is sent twice is known by its id', async () => {
    const upload = (id) => ({ id, object: { key: 'a/b.png' } });
    await inorder.queueNamed('uploads').sendAll(['e1', 'e2', 'e1'].map(upload));
    await inorder.reaches('files:a/b.png', { appliedSeq: 2 });
    assert.equal((await api.act('/v1/streams/files/messages', upload('e2'))).status, 'duplicate');
    assert.deepEqual(handler.bodies('files:a/b.png'), ['e1', 'e2'].map(upload));
  });

  test('with no id, equal events are kept apart, and a redelivery is not', async () => {
    await probe.reset();
    await probe.inject('d1-commits-then-fails', { match: 'same click', times: 1 });
    await inorder.queueNamed('clicks').sendAll(Array(2).fill({ user: 'u', what: 'same click' }));
    await until(async () => (await probe.counts()).queueMessagesReceived > 2);
    await inorder.flush();
    await inorder.reaches('clicks:u', { headSeq: 2, appliedSeq: 2 });
  });
});
