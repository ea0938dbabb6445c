import assert from 'node:assert/strict';
import { after, afterEach, describe, test } from 'node:test';
import { assertProblem, pathOf, range, startInorder, until } from '../support/index.mjs';

const settings = { SWEEP_INTERVAL: '500ms', CANARY_INTERVAL: '0' };
const inorder = await startInorder({
  probe: true,
  apart: true,
  settings: { ...settings, GAP_TIMEOUT: '200ms', ON_GAP: 'block' },
  producerSettings: settings,
});
after(() => inorder.stop());
const { handler, producer } = inorder;

/** Appends a conversation's last message while `fault` is on. The reply must not wait for the send. */
async function lastMessageMeets(fault, { api, probe }, id, options) {
  await api.append(id, 'first');
  await inorder.reaches(id, { appliedSeq: 1 });
  await probe.reset();
  await probe.inject(fault, options);
  assert.equal((await api.append(id, 'last')).seq, 2);
  await until(async () => (await probe.counts()).faultsInjected > 0);
}

describe('together', () => {
  afterEach(() => inorder.probe.heal());

  /** The Worker writes so large an append itself, and follows it with a notice on the queue. */
  const appendLarge = (conversationId) =>
    inorder.api.appendAll(range(1, 4).map(() => ({ conversationId, body: 'private words'.padEnd(100_000) })));

  for (const fault of ['queue-fails', 'queue-hangs', 'queue-swallows']) {
    test(`${fault}: the append is answered and the message delivered while the fault lasts`, async () => {
      await inorder.probe.reset();
      await inorder.probe.inject(fault);
      await inorder.api.append(fault, 'small');
      await appendLarge(fault);
      await until(async () => (await inorder.probe.counts()).faultsInjected > 0);
      await inorder.reaches(fault, { appliedSeq: 5 });
      assert.deepEqual(handler.seqs(fault), range(1, 5));
    });
  }

  test('the queue carries stamps and no bodies', async () => {
    await inorder.probe.reset();
    await inorder.probe.inject('queue-fails', { match: 'private words' });
    await appendLarge('stamps');
    await until(async () => (await inorder.probe.counts()).queueMessagesReceived > 0);
    await inorder.flush();
    assert.equal((await inorder.probe.counts()).faultsInjected, 0);
  });
});

describe('apart', () => {
  afterEach(() => producer.probe.heal());

  test('the producer stamps in its own database, and its cursor marks what has been sent', async () => {
    const answers = await Promise.all(range(1, 30).map((n) => producer.api.append('sent', n)));
    await inorder.reaches('sent', { appliedSeq: 30 });
    assert.deepEqual(
      handler.bodies('sent'),
      range(1, 30).map((seq) => answers.findIndex((a) => a.seq === seq) + 1),
    );
    await until(async () => (await producer.api.conversation('sent')).appliedSeq === 30);
    await inorder.api.append('only-here');
    assert.equal(await producer.api.conversation('only-here'), undefined);
    assertProblem(await inorder.api.post('/v1/messages', { conversationId: 'sent' }), 409, 'stamping_mismatch');
  });

  test('a body keeps its spelling on the way through the queue', async () => {
    const body = '{"z":1.50,"a":12345678901234567890}';
    await producer.api.act('/v1/messages', `{"conversationId":"spelling","body":${body}}`);
    await inorder.reaches('spelling', { appliedSeq: 1 });
    assert.ok(handler.callsFor('spelling')[0].text.includes(body));
  });

  for (const fault of ['queue-fails', 'queue-hangs']) {
    test(`${fault}: the append is answered, and the message is sent again`, async () => {
      const id = `apart ${fault}`;
      await lastMessageMeets(fault, producer, id, { match: 'last', times: 1 });
      await inorder.reaches(id, { appliedSeq: 2 }, { timeoutMs: 60_000 });
      assert.deepEqual(handler.bodies(id), ['first', 'last']);
    });
  }

  test('a last message that the queue loses is flagged as a gap', async () => {
    await lastMessageMeets('queue-swallows', producer, 'lost', { match: 'last', times: 1 });
    await inorder.reaches('lost', { state: 'gap', headSeq: 2, appliedSeq: 1 });
    assert.equal((await producer.api.list(pathOf('lost', '/messages')))[1].body, 'last');
  });

  test('a crash between the commit and the send loses nothing', async () => {
    await lastMessageMeets('queue-fails', producer, 'crashed');
    await inorder.restart();
    await until(() => handler.seqs('crashed').includes(2), { timeoutMs: 60_000 });
    assert.deepEqual(handler.bodies('crashed'), ['first', 'last']);
    assert.deepEqual(await inorder.api.list('/v1/rejects'), []);
  });
});
