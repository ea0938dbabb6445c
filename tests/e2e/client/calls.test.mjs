// The client's appends, reads, errors and retries, from Node.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Inorder, InorderError } from '../../../package/src/index.ts';
import { range, startInorder, TOKENS } from '../support/index.mjs';
import { clientOf, meddledClientOf, serve } from './support.mjs';

const inorder = await startInorder({ delivery: 'pull', probe: true });
after(() => inorder.stop());
const client = clientOf(inorder);
const bodiesOf = async (id, options) => (await client.messages(id, options).toArray()).map(({ body }) => body);

/** The first request reaches inorder, but its answer is lost. */
function losingFirstAnswer() {
  let lost = false;
  return meddledClientOf(inorder, async (_path, forward) => {
    const response = await forward();
    if (lost) return response;
    lost = true;
    throw new TypeError('connection reset');
  });
}

test('equal bodies are two messages, and a repeated key or seq is one', async () => {
  const append = async (fields) => Object.values(await client.append({ body: 'hi', ...fields })).join();
  assert.equal(await append({ conversationId: 'a' }), 'a,1,stored');
  assert.equal(await append({ conversationId: 'a' }), 'a,2,stored');
  assert.equal(await append({ conversationId: 'a', idempotencyKey: 'k' }), 'a,3,stored');
  assert.equal(await append({ conversationId: 'a', idempotencyKey: 'k' }), 'a,3,duplicate');
  assert.equal(await append({ conversationId: 'own', seq: 0, startSeq: 0 }), 'own,0,stored');
  assert.equal(await append({ conversationId: 'own', seq: 0, startSeq: 0 }), 'own,0,duplicate');
});

test('an append or a batch whose answer is lost lands once', async () => {
  const receipt = await losingFirstAnswer().append({ conversationId: 'lost', body: 1 });
  assert.deepEqual(receipt, { conversationId: 'lost', seq: 1, status: 'stored' });
  const receipts = await losingFirstAnswer().appendBatch([
    { conversationId: 'lost', body: 2, expectedSeq: 1 },
    { conversationId: 'lost', body: 3 },
  ]);
  assert.deepEqual(
    receipts.map(({ seq, status }) => `${seq} ${status}`),
    ['2 stored', '3 stored'],
  );
  assert.deepEqual(await bodiesOf('lost'), [1, 2, 3]);
});

test('an append lands once whichever way D1 fails', async () => {
  for (const fault of ['d1-fails', 'd1-commits-then-fails']) {
    await inorder.probe.inject(fault, { times: 1, match: `under ${fault}` });
    const statuses = [];
    const watched = meddledClientOf(inorder, async (_path, forward) => {
      const response = await forward();
      statuses.push(response.status);
      return response;
    });
    assert.equal((await watched.append({ conversationId: fault, body: `under ${fault}` })).seq, 1);
    assert.deepEqual(statuses, [503, fault === 'd1-fails' ? 201 : 200]);
    assert.deepEqual(await bodiesOf(fault), [`under ${fault}`]);
  }
});

test('a refusal is a typed error, and is not retried', async () => {
  let calls = 0;
  const counted = meddledClientOf(inorder, (_path, forward) => {
    calls++;
    return forward();
  });
  const batch = [
    { conversationId: 'typed', body: 1 },
    { conversationId: 'typed', text: 'stray' },
  ];
  const error = await counted.appendBatch(batch).catch((error) => error);
  assert.ok(error instanceof InorderError);
  assert.deepEqual([error.code, error.status, error.field, error.index], ['unknown_field', 422, 'text', 1]);
  assert.match(error.message, /body/);
  assert.deepEqual([error.transient, calls], [false, 1]);
  await assert.rejects(client.conversation('typed'), { code: 'not_found' });
  await assert.rejects(clientOf(inorder, { token: 'wrong' }).stats(), { code: 'unauthorized', status: 401 });
  await assert.rejects(clientOf(inorder, { token: TOKENS.producer }).stats(), { code: 'forbidden' });
});

test('retries are bounded, and only calls that are safe to repeat get any', async (t) => {
  const seen = [];
  const proxy = await serve(({ method }) => {
    seen.push(method);
    return new Response('<h1>Bad gateway</h1>', { status: 502 });
  });
  t.after(proxy.stop);
  const behind = new Inorder({ url: proxy.url, retries: 2 });
  await assert.rejects(behind.stats(), { code: 'bad_answer', status: 502, transient: true });
  await assert.rejects(behind.request('POST', '/v1/conversations/a/replay', {}), { code: 'bad_answer' });
  await assert.rejects(behind.claim(), { code: 'bad_answer' });
  assert.deepEqual(seen, ['GET', 'GET', 'GET', 'POST', 'POST']);
});

test('a silent server times out, and a signal abandons the call', async (t) => {
  const stop = new AbortController();
  const silent = await serve(({ method }) => {
    if (method === 'POST') stop.abort(new Error('changed my mind'));
    return new Promise(() => {});
  });
  t.after(silent.stop);
  const hasty = new Inorder({ url: silent.url, retries: 0, timeoutMs: 50 });
  await assert.rejects(hasty.stats(), { code: 'unreachable', transient: true, message: /within 50 ms/ });
  const append = new Inorder({ url: silent.url }).append({ conversationId: 'a', body: 1 }, { signal: stop.signal });
  await assert.rejects(append, { message: 'changed my mind' });
});

test('lists go through every page', async () => {
  for (const numbers of [range(1, 1000), range(1001, 1005)]) {
    await client.appendBatch(numbers.map((body) => ({ conversationId: 'long', body, deliver: false })));
  }
  assert.deepEqual(await bodiesOf('long'), range(1, 1005));
  const tail = [];
  for await (const { seq } of client.messages('long', { afterSeq: 1002 })) tail.push(seq);
  assert.deepEqual(tail, [1003, 1004, 1005]);
});

test('ids stay text in paths and queries', async () => {
  const id = '+1 555/../ü?&#%2F😀';
  await client.append({ conversationId: id, body: 'odd' });
  assert.equal((await client.conversation(id)).conversationId, id);
  const listed = await client.conversations({ prefix: '+1 555/../ü?&', state: ['ready', 'paused'] }).toArray();
  assert.deepEqual(
    listed.map(({ conversationId }) => conversationId),
    [id],
  );
  for (const unusable of ['', '.', '..', '\ud83d']) {
    await assert.rejects(client.conversation(unusable), { code: 'invalid_field', status: undefined });
  }
});

test('branches are read by their leaves', async () => {
  await client.appendBatch([
    { conversationId: 'tree', body: 'root' },
    { conversationId: 'tree', body: 'left' },
    { conversationId: 'tree', body: 'right', parentSeq: 1 },
  ]);
  assert.deepEqual(await client.leaves('tree').toArray(), [{ seq: 2 }, { seq: 3 }]);
  assert.deepEqual(await bodiesOf('tree', { leaf: 3 }), ['root', 'right']);
});

test('request reaches the routes that have no method', async () => {
  await client.append({ conversationId: 'held', body: 1 });
  assert.equal((await client.request('POST', '/v1/conversations/held/pause')).state, 'paused');
  assert.equal((await client.stats()).conversations.paused, 1);
  await assert.rejects(client.request('GET', 'v1/stats'), /start with a slash/);
});

test('bad options are refused at once, without quoting the token', () => {
  assert.throws(() => new Inorder({ url: undefined }), /`url` or a `binding`/);
  assert.throws(() => new Inorder({ url: 'localhost:8787' }), /must start with/);
  assert.throws(
    () => new Inorder({ url: inorder.url, token: 'sec\nret' }),
    ({ message }) => /token/.test(message) && !/sec/.test(message),
  );
});
