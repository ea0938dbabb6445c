import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { assertProblem, pathOf, pick, startInorder, startInorderFor, TIME } from '../support/index.mjs';

// Values that only the v8 content type can carry.
const exoticProducer = {
  name: 'exotic',
  modules: true,
  compatibilityDate: '2026-12-01',
  queueProducers: { QUEUE: 'inorder' },
  script: `export default { async fetch(request, env) {
    const loop = { conversationId: 'v8-loop', seq: 1 };
    loop.body = loop;
    await env.QUEUE.sendBatch([
      { conversationId: 'v8-exotic', seq: 1, body: { at: new Date(0), unset: undefined }, startSeq: undefined },
      loop,
      { conversationId: 'v8-exotic', seq: 2, body: 'after' },
    ].map((body) => ({ body, contentType: 'v8' })));
    return new Response();
  } }`,
};

const inorder = await startInorder({ workers: [exoticProducer] });
after(() => inorder.stop());
const { api, handler, queue } = inorder;

/** The rejects that `send` causes. */
async function rejectsFrom(send) {
  const before = new Set((await api.list('/v1/rejects')).map(({ id }) => id));
  await send();
  await inorder.flush();
  return (await api.list('/v1/rejects')).filter(({ id }) => !before.has(id));
}

describe('content types', () => {
  const encodings = {
    json: (value) => value,
    v8: (value) => value,
    text: (value) => JSON.stringify(value),
    bytes: (value) => Buffer.from(JSON.stringify(value)),
  };
  for (const [contentType, encode] of Object.entries(encodings)) {
    test(`${contentType} carries an envelope or an array of them`, async () => {
      const envelope = (seq) => ({ conversationId: contentType, seq, body: { text: `né ${seq} 🙂` } });
      await queue.sendAll([[envelope(3), envelope(2)], envelope(1)].map(encode), { contentType });
      await inorder.reaches(contentType, { appliedSeq: 3 });
      assert.deepEqual(
        handler.bodies(contentType),
        [1, 2, 3].map((seq) => envelope(seq).body),
      );
    });
  }

  test('JSON text sent as a json string is read too', async () => {
    await queue.send(JSON.stringify({ conversationId: 'stringified', seq: 1, body: 'x' }));
    await inorder.reaches('stringified', { appliedSeq: 1 });
    assert.deepEqual(handler.bodies('stringified'), ['x']);
  });

  test('a v8 value is read as its JSON, and one that has none is a reject', async () => {
    const rejects = await rejectsFrom(() => inorder.apiOf('exotic').act('/'));
    await inorder.reaches('v8-exotic', { appliedSeq: 2 });
    assert.deepEqual(handler.bodies('v8-exotic'), [{ at: '1970-01-01T00:00:00.000Z' }, 'after']);
    assert.equal(rejects.length, 1);
  });

  test('dead letters are consumed in the same way', async () => {
    await queue.send({ conversationId: 'dead', seq: 2, body: 'b' });
    await queue.send({ conversationId: 'dead', seq: 1, body: 'a' }, { deadLetter: true });
    await inorder.reaches('dead', { appliedSeq: 2 });
    assert.deepEqual(handler.bodies('dead'), ['a', 'b']);
  });
});

describe('rejects', () => {
  const cases = [
    ['no seq', { conversationId: 'r', body: 1 }, 'invalid_field', /seq/],
    ['no conversationId', { seq: 1 }, 'invalid_field', /conversationId/],
    ['an unknown field', { conversationId: 'r', seq: 1, text: 'hi' }, 'unknown_field', /text/],
    ['a seq below the start', { conversationId: 'r', seq: 0 }, 'seq_before_start', /start/i],
    ['a wild seq', { conversationId: 'r', seq: 1_700_000_000 }, 'seq_too_far', /100,?000/],
    ['a wild headSeq', { conversationId: 'r', headSeq: 1_700_000_000 }, 'seq_too_far', /100,?000/],
  ];
  for (const [name, payload, code, reason] of cases) {
    test(`${name} is kept with its payload and reason`, async () => {
      const rejects = await rejectsFrom(() => queue.send(payload));
      assert.deepEqual(
        rejects.map((reject) => pick(reject, 'code', 'payload')),
        [{ code, payload }],
      );
      assert.match(rejects[0].message, reason);
      assert.match(rejects[0].receivedAt, TIME);
    });
  }

  test('text that is not JSON, and bytes that are not text, are kept as they came', async () => {
    const bytes = Buffer.from([0xff, 0x00, 0x80]);
    const rejects = await rejectsFrom(async () => {
      await queue.send('{"conversationId": ', { contentType: 'text' });
      await queue.send(bytes, { contentType: 'bytes' });
    });
    assert.deepEqual(
      rejects.map((reject) => pick(reject, 'code', 'payload', 'payloadEncoding')),
      [
        { code: 'invalid_json', payload: '{"conversationId": ', payloadEncoding: 'text' },
        { code: 'invalid_json', payload: bytes.toString('base64'), payloadEncoding: 'base64' },
      ],
    );
  });

  test('neighbours go on, in the same queue batch and in the same array', async () => {
    const good = (seq) => ({ conversationId: 'neighbours', seq, body: seq });
    const clash = { ...good(1), body: 'other' };
    const rejects = await rejectsFrom(() =>
      queue.sendAll([good(1), 42, null, [good(2), 'junk', clash, good(3)], good(4)]),
    );
    assert.equal(rejects.length, 4);
    assert.deepEqual(
      rejects.filter(({ code }) => code === 'seq_conflict').map(({ payload }) => payload),
      [clash],
    );
    // After a conflict, the key waits for a person.
    await inorder.reaches('neighbours', { state: 'paused' });
    await api.act('/v1/conversations/neighbours/resume');
    await inorder.reaches('neighbours', { appliedSeq: 4 });
    assert.deepEqual(handler.bodies('neighbours'), [1, 2, 3, 4]);
  });

  test('a duplicate is no reject', async () => {
    const envelope = { conversationId: 'doubled', seq: 1, body: { a: 1, b: 2 } };
    assert.deepEqual(await rejectsFrom(() => queue.sendAll([envelope, envelope])), []);
    assert.deepEqual(await rejectsFrom(() => queue.send({ ...envelope, body: { b: 2, a: 1 } })), []);
    assert.deepEqual(handler.seqs('doubled'), [1]);
  });

  test('the queue cannot write to a conversation that is stamped here', async () => {
    await api.append('stamped', 'mine');
    const rejects = await rejectsFrom(() => queue.send({ conversationId: 'stamped', seq: 2 }));
    assert.deepEqual(
      rejects.map(({ code }) => code),
      ['stamping_mismatch'],
    );
    await queue.send({ conversationId: 'stamped', headSeq: 9 });
    await inorder.flush();
    assert.equal((await api.append('stamped', 'mine too')).seq, 2);
  });

  test('a retry fails for the same reason, until the envelope is corrected', async () => {
    const [{ id }] = await rejectsFrom(() => queue.send({ conversationId: 'fixed', seq: 1, text: 'hi' }));
    assertProblem(await api.post(`/v1/rejects/${id}/retry`), 422, 'unknown_field');

    const envelope = { conversationId: 'fixed', seq: 1, body: { text: 'hi' } };
    const answer = await api.act(`/v1/rejects/${id}/retry`, { envelope });
    assert.deepEqual(answer, { conversationId: 'fixed', seq: 1, status: 'stored' });
    await inorder.reaches('fixed', { appliedSeq: 1 });
    assert.deepEqual(handler.bodies('fixed'), [{ text: 'hi' }]);
    assert.ok((await api.list('/v1/rejects')).every((reject) => reject.id !== id));
  });

  test('a retry as it stands succeeds once the cause has gone', async () => {
    const [{ id }] = await rejectsFrom(() => queue.send({ conversationId: 'far', seq: 100_010, body: 'far' }));
    await api.append('far', 'nearer', { seq: 20 });
    await api.act(`/v1/rejects/${id}/retry`);
    assert.deepEqual(
      (await api.list(pathOf('far', '/messages'))).map(({ seq }) => seq),
      [20, 100_010],
    );
  });

  test('a reject can be deleted', async () => {
    const [{ id }] = await rejectsFrom(() => queue.send('rubbish', { contentType: 'text' }));
    assert.equal((await api.delete(`/v1/rejects/${id}`)).status, 200);
    assertProblem(await api.delete(`/v1/rejects/${id}`), 404, 'not_found');
    assertProblem(await api.post(`/v1/rejects/${id}/retry`), 404, 'not_found');
  });
});

test('a v8 message that is megabytes as JSON is a short reject, and its batch goes on', async (t) => {
  const producer = {
    name: 'repeater',
    modules: true,
    compatibilityDate: '2026-12-01',
    queueProducers: { QUEUE: 'inorder' },
    script: `export default { async fetch(request, env) {
      const shared = { text: 'x'.repeat(10_000) };
      const bodies = [Array(300).fill(shared), Array(900).fill(shared), 'fine'];
      await env.QUEUE.sendBatch(bodies.map((body, n) => ({
        body: { conversationId: 'c' + n, seq: 1, body },
        contentType: 'v8',
      })));
      return new Response();
    } }`,
  };
  const inorder = await startInorderFor(t, { workers: [producer] });
  await inorder.apiOf('repeater').act('/');
  await inorder.reaches('c2', { appliedSeq: 1 });
  const rejects = await inorder.api.list('/v1/rejects', { order: 'oldest' });
  assert.deepEqual(
    rejects.map(({ conversationId, payload }) => [conversationId, payload.length <= 200_000]),
    [
      ['c0', true],
      ['c1', true],
    ],
  );
});
