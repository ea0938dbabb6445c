// Before a gap is flagged, the source is asked for what is missing.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { Webhook } from 'standardwebhooks';
import {
  FULL_SIZE,
  gate,
  numbered,
  pathOf,
  pick,
  range,
  SIGNING_SECRET,
  startInorder,
  startInorderFor,
  TIME,
  until,
} from '../support/index.mjs';

const envelopes = (conversationId, seqs) => seqs.map((seq) => ({ conversationId, seq, body: `body ${seq}` }));
const wholeAnswer = ({ conversationId, fromSeq, toSeq }) => ({
  json: { messages: envelopes(conversationId, range(fromSeq, toSeq)) },
});

describe('GAP_SOURCE_URL', async () => {
  const inorder = await startInorder({ source: 'webhook', settings: { GAP_TIMEOUT: '2s', ON_GAP: 'block' } });
  after(() => inorder.stop());
  const { api, handler, queue, source } = inorder;
  const gapsOf = (conversationId) => api.list('/v1/gaps', { conversationId });

  describe('side by side', { concurrency: true }, () => {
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

    test('part of an answer is taken, what lies outside the range is not, and the rest is flagged', async () => {
      const messages = [...envelopes('part', [2, 6]), ...envelopes('stranger', [3])];
      source.on('part', () => ({ json: { messages } }));
      await queue.send(envelopes('part', [1, 4]));
      await inorder.reaches('part', { state: 'gap', appliedSeq: 2, headSeq: 4 });
      assert.deepEqual((await gapsOf('part'))[0].awaiting, [{ fromSeq: 3, toSeq: 3 }]);
      assert.equal(await api.conversation('stranger'), undefined);
    });

    const failures = {
      hangs: () => gate().opened,
      fails: () => ({ status: 500 }),
      'hangs up': () => ({ hangUp: true }),
      'answers nonsense': () => ({ text: '<html>' }),
    };
    for (const [name, fail] of Object.entries(failures)) {
      test(`a source that ${name} does not stop the flag, and is asked again while the gap is open`, async () => {
        source.on(name, fail);
        await queue.send(envelopes(name, [2]));
        await inorder.reaches(name, { state: 'gap' });
        source.on(name, wholeAnswer);
        await inorder.reaches(name, { appliedSeq: 2 });
        assert.deepEqual(handler.seqs(name), [1, 2]);
        assert.deepEqual(
          (await gapsOf(name)).map(({ status }) => status),
          ['filled'],
        );
      });
    }
  });
});

test('a crowd of holes neither floods the source nor holds up other conversations', async (t) => {
  const ids = numbered('hole-', FULL_SIZE ? 5000 : 500);
  const inorder = await startInorderFor(t, {
    probe: true,
    source: 'webhook',
    settings: { GAP_TIMEOUT: FULL_SIZE ? '30s' : '8s' },
  });
  const { api, source } = inorder;
  const slow = gate();
  let [open, mostOpen] = [0, 0];
  source.respond = async (missing) => {
    mostOpen = Math.max(mostOpen, ++open);
    await slow.opened;
    open--;
    return wholeAnswer(missing);
  };
  await api.appendAll(ids.flatMap((id) => envelopes(id, [2])));
  await until(() => source.calls.length > 0, { timeoutMs: 60_000 });
  await inorder.flush();
  slow.open();
  await inorder.drained({ timeoutMs: 180_000 });

  const { maxCallsWaiting, maxQueriesPerInvocation } = await inorder.probe.counts();
  t.diagnostic(`${source.calls.length} calls for ${ids.length} holes, ${mostOpen} at once`);
  assert.equal((await api.list('/v1/gaps')).length, 0);
  assert.ok(mostOpen <= 50 && maxCallsWaiting <= 5, `${mostOpen} calls at once, ${maxCallsWaiting} from one object`);
  assert.ok(maxQueriesPerInvocation < 800, `${maxQueriesPerInvocation} queries`);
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

  function ask(data, secret) {
    const now = new Date();
    const body = JSON.stringify({ type: 'missing', timestamp: now.toISOString(), data });
    const headers = {
      'webhook-id': 'ask',
      'webhook-timestamp': Math.floor(now / 1000),
      'webhook-signature': new Webhook(secret).sign('ask', now, body),
    };
    return producer.api.as().post('/v1/source', body, { headers });
  }

  test('POST /v1/source answers only a signed question, and never with erased text', async () => {
    await producer.api.appendAll(['one', 'two', 'three'].map((body) => ({ conversationId: 'asked', body })));
    const question = { conversationId: 'asked', fromSeq: 2, toSeq: 9 };
    const { body } = await ask(question, SIGNING_SECRET);
    assert.deepEqual(
      body.messages.map((message) => pick(message, 'conversationId', 'seq', 'body')),
      [
        { conversationId: 'asked', seq: 2, body: 'two' },
        { conversationId: 'asked', seq: 3, body: 'three' },
      ],
    );
    assert.equal((await ask(question, `whsec_${Buffer.alloc(32, 8).toString('base64')}`)).status, 401);
    assert.equal((await producer.api.as().post('/v1/source', { type: 'missing', data: question })).status, 401);

    await producer.api.delete(pathOf('asked'));
    assert.deepEqual((await ask(question, SIGNING_SECRET)).body, { messages: [] });
  });
});
