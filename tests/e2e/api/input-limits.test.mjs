import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { assertProblem, pathOf, range, startInorder } from '../support/index.mjs';

const inorder = await startInorder({
  delivery: 'pull',
  probe: true,
  settings: { HISTORY_TURNS: '20', TURN_WINDOW: '1h' },
});
after(() => inorder.stop());
const { api, probe, queue } = inorder;

// What is only stored goes in plain logs, so that claims get the turns of their own test.
const log = (conversationId, fields) => api.post('/v1/messages', { conversationId, deliver: false, ...fields });
const claim = (options) => api.post('/v1/turns/claim', { waitMs: 25_000, ...options });
const complete = ({ id, token }, reply) => api.post(`/v1/turns/${id}/complete`, { token, reply });
/** A string whose JSON is `bytes` long. */
const sized = (bytes) => 'x'.repeat(bytes - 2);
const nested = (levels) => JSON.parse(`${'['.repeat(levels)}${']'.repeat(levels)}`);
const bytesOf = (value) => Buffer.byteLength(JSON.stringify(value));

async function appendLarge(ids, fields) {
  for (const conversationId of ids) await api.append(conversationId, sized(120_000), fields);
}

describe('an envelope', () => {
  const edges = [
    ['an id of 256 bytes', (over) => log('é'.repeat(128) + 'x'.repeat(over)), 422, /conversationId.*256/],
    ['a key of 256 bytes', (over) => log('key', { idempotencyKey: 'é'.repeat(128) + 'x'.repeat(over) }), 422, /256/],
    ['a body of 120,000 bytes', (over) => log('body', { body: `é${sized(119_998 + over)}` }), 413, /120,?000/],
    ['a body of 64 levels', (over) => log('deep', { body: nested(64 + over) }), 422, /64/],
  ];
  for (const [name, send, status, limit] of edges) {
    test(`${name} is taken, and one more is refused with the limit`, async () => {
      assert.equal((await send(0)).status, 201);
      assert.match(assertProblem(await send(1), status, status === 413 ? 'too_large' : 'invalid_field').detail, limit);
    });
  }

  test('100,000 levels are refused without a crash', async () => {
    for (const text of [
      '['.repeat(100_000),
      `{"conversationId":"c","body":${'['.repeat(50_000)}${']'.repeat(50_000)}}`,
    ]) {
      for (const path of ['/v1/messages', '/v1/messages/batch']) {
        assert.ok([400, 422].includes((await api.post(path, text)).status));
      }
    }
  });

  test('a seq may be 100,000 above the head, and no more', async () => {
    const send = (seq) => api.post('/v1/messages', { conversationId: 'far', seq });
    assertProblem(await send(100_001), 422, 'seq_too_far');
    assert.equal((await send(100_000)).status, 201);
    assertProblem(await send(200_001), 422, 'seq_too_far');
    assert.equal((await send(200_000)).status, 201);
  });

  test('a seq may be 2^53 - 1, and is delivered exactly', async () => {
    const max = Number.MAX_SAFE_INTEGER;
    const send = (seq) => api.post('/v1/messages', { conversationId: 'max', seq, startSeq: max - 1 });
    assertProblem(await send(max + 1), 422, 'invalid_field');
    assert.equal((await send(max)).body.seq, max);
    await send(`${max - 1}`);
    const [turn] = (await claim()).body.turns;
    assert.deepEqual(
      turn.messages.map(({ seq }) => seq),
      [max - 1, max],
    );
    await complete(turn);
    await inorder.reaches('max', { appliedSeq: max, state: 'idle' });
  });

  test('on the queue, a body over the limit is a reject', async () => {
    await queue.sendAll(
      [0, 1].map((over) => ({ conversationId: 'queued', seq: 2 + over, body: sized(120_000 + over) })),
    );
    const rejects = await inorder.listed('/v1/rejects');
    assert.deepEqual(
      rejects.map(({ code, payload }) => [code, payload.seq]),
      [['too_large', 3]],
    );
    await inorder.reaches('queued', { backlog: 1 });
  });
});

describe('a request', () => {
  const postBatch = (batch) => api.post('/v1/messages/batch', batch);

  test('a batch holds 1,000 envelopes', async () => {
    const batch = (count) => Array(count).fill({ conversationId: 'many', deliver: false });
    assert.match(assertProblem(await postBatch(batch(1001)), 413, 'too_large').detail, /1,?000/);
    assert.equal((await postBatch(batch(1000))).body.results.at(-1).seq, 1000);
  });

  for (const path of ['/v1/messages', '/v1/messages/batch', '/v1/turns/claim']) {
    test(`${path} refuses a declared 100 MB before the body is sent`, async () => {
      const { request, response } = api.open('POST', path, { headers: { 'content-length': 100_000_000 } });
      request.write('[');
      assertProblem(await response, 413, 'too_large');
      request.destroy();
    });
  }

  test('a body of undeclared length is refused at the limit, before it ends', async () => {
    const { request, response } = api.open('POST', '/v1/messages/batch');
    request.write(' '.repeat(1_500_001));
    assertProblem(await response, 413, 'too_large');
    request.destroy();
    assert.ok((await probe.counts()).memoryBytes < 32_000_000);
  });

  test('a batch holds 1.5 MB', async () => {
    const text = JSON.stringify(Array(12).fill({ conversationId: 'heavy', deliver: false, body: sized(120_000) }));
    assert.equal((await postBatch(text.padEnd(1_500_000))).body.results.length, 12);
    const { request, response } = api.open('POST', '/v1/messages/batch', { headers: { 'content-length': 1_500_001 } });
    request.write('[');
    assertProblem(await response, 413, 'too_large');
    request.destroy();
  });
});

describe('an answer', () => {
  test('a page holds 100 items by default and 1,000 at most', async () => {
    await api.appendAll(Array(1001).fill({ conversationId: 'paged', deliver: false }));
    const page = (query) => api.get(pathOf('paged', `/messages${query}`));
    assert.equal((await page('')).body.items.length, 100);
    assert.equal((await page('?limit=1000')).body.items.length, 1000);
    assert.equal(assertProblem(await page('?limit=1001'), 422, 'invalid_field').field, 'limit');
  });

  test('a page and the missed messages stop at 4 MB', async () => {
    await appendLarge(Array(40).fill('tome'), { deliver: false });
    const { items } = await api.read(pathOf('tome', '/messages'));
    const { missed } = (await log('tome', { expectedSeq: 0 })).body;
    for (const messages of [items, missed]) assert.ok(bytesOf(messages) > 3_000_000 && bytesOf(messages) <= 4_000_000);
    assert.deepEqual(
      (await api.list(pathOf('tome', '/messages'))).map(({ seq }) => seq),
      range(1, 40),
    );
  });

  test('a reply holds 120,000 bytes', async () => {
    for (const [bytes, isKept] of [
      [120_001, false],
      [120_000, true],
    ]) {
      await api.append('reply');
      const [turn] = (await claim()).body.turns;
      assert.equal((await complete(turn, sized(bytes))).status, 200);
      const { reply, lastError } = await api.read(`/v1/turns/${turn.id}`);
      assert.deepEqual([reply !== null, lastError === null], [isKept, isKept]);
    }
  });

  test('a turn stops at 1 MB, and so does its history', async () => {
    await appendLarge(Array(20).fill('bulky'));
    const turns = [];
    while (turns.at(-1)?.messages.at(-1).seq !== 20) {
      turns.push((await claim()).body.turns[0]);
      await complete(turns.at(-1));
    }
    assert.deepEqual(
      turns.map(({ messages }) => messages.length),
      [8, 8, 4],
    );
    assert.deepEqual(
      turns[2].history.map(({ id }) => id),
      [turns[1].id],
    );
  });

  test('a claim stops at 4 MB, and leases nothing that it leaves out', async () => {
    await appendLarge(range(1, 40).map((n) => `claimed-${n}`));
    const first = await claim({ max: 100 });
    assert.ok(bytesOf(first.body.turns) <= 4_000_000, `${bytesOf(first.body.turns)} bytes`);
    const turns = [...first.body.turns];
    while (turns.length < 40) {
      const { turns: more } = (await claim({ max: 100 })).body;
      assert.notEqual(more.length, 0);
      turns.push(...more);
    }
    assert.ok(turns.every(({ attempt }) => attempt === 1));
  });
});
