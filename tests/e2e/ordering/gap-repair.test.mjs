// Before a gap is flagged, the source is asked for what is missing.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { range, startInorder, TIME, until } from '../support/index.mjs';

const envelopes = (conversationId, seqs) => seqs.map((seq) => ({ conversationId, seq, body: `body ${seq}` }));
const wholeAnswer = ({ conversationId, fromSeq, toSeq }) => ({
  json: { messages: envelopes(conversationId, range(fromSeq, toSeq)) },
});

describe('GAP_SOURCE_URL', async () => {
  const inorder = await startInorder({ source: 'webhook', settings: { GAP_TIMEOUT: '2s', ON_GAP: 'block' } });
  after(() => inorder.stop());
  const { api, handler, queue, source } = inorder;
  const gapsOf = (conversationId) => api.list('/v1/gaps', { conversationId });

  test('what the source has is applied in order, with no gap', async () => {
    source.on('whole', wholeAnswer);
    await queue.send(envelopes('whole', [1, 5]));
    await inorder.reaches('whole', { appliedSeq: 5 });

    assert.deepEqual(
      handler.bodies('whole'),
      range(1, 5).map((seq) => `body ${seq}`),
    );
    assert.deepEqual(await gapsOf('whole'), []);
    const { payload } = source.calls.find((call) => call.payload.data.conversationId === 'whole');
    assert.deepEqual([payload.type, payload.data], ['missing', { conversationId: 'whole', fromSeq: 2, toSeq: 4 }]);
    assert.match(payload.timestamp, TIME);
    await until(async () => (await api.read('/v1/stats')).totals.repaired >= 3);
  });
});

describe('the producer Worker as GAP_SOURCE', async () => {
  const inorder = await startInorder({ probe: true, apart: true, source: 'producer', settings: { GAP_TIMEOUT: '2s' } });
  after(() => inorder.stop());
  const { api, handler, producer } = inorder;

  test('an envelope that the queue has dropped is fetched from its log, spelt as it was', async () => {
    const body = '{"dropped":1.50}';
    await producer.probe.inject('queue-swallows', { match: 'dropped', times: 1 });
    await producer.api.act('/v1/messages', `{"conversationId":"c","body":${body}}`);
    await until(async () => (await producer.probe.counts()).faultsInjected === 1);
    await producer.api.append('c', 'second');
    await inorder.reaches('c', { appliedSeq: 2 });

    assert.deepEqual(handler.seqs('c'), [1, 2]);
    assert.ok(handler.callsFor('c')[0].text.includes(body));
    assert.deepEqual(await api.list('/v1/gaps'), []);
  });
});
