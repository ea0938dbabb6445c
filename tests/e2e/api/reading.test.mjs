import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { assertProblem, pathOf, range, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({
  settings: { TURN_MAX_MESSAGES: '1', RETRY_DELAYS: 'none', ON_GAP: 'block', GAP_TIMEOUT: '10ms' },
});
after(() => inorder.stop());
const { api, handler, queue } = inorder;

const idsOf = (items) => items.map(({ conversationId }) => conversationId);
const seqsOf = (items) => items.map(({ seq }) => seq);

// Seven of everything, each kind made at one instant, so that paging must break ties.
before(async () => {
  for (const n of range(1, 7)) handler.on(`failed-${n}`, () => ({ status: 500 }));
  await api.appendAll(
    range(1, 7).flatMap((n) => [
      { conversationId: 'talk' },
      { conversationId: 'tree', parentSeq: 0, deliver: false },
      { conversationId: `failed-${n}` },
      { conversationId: `gapped-${n}`, seq: 2 },
    ]),
  );
  await queue.sendAll(range(1, 7));
  await inorder.reaches('talk', { appliedSeq: 7 });
  await until(async () => {
    const { failedTurns, openGaps, rejects } = await api.read('/v1/stats');
    return failedTurns === 7 && openGaps === 7 && rejects === 7;
  });
});

const lists = [
  ['/v1/conversations', { prefix: 'gapped-' }],
  ['/v1/conversations', { state: 'failed' }],
  [pathOf('talk', '/messages'), {}],
  [pathOf('talk', '/messages'), { leaf: 7 }],
  [pathOf('talk', '/turns'), {}],
  [pathOf('talk', '/turns'), { order: 'newest' }],
  [pathOf('tree', '/leaves'), {}],
  ['/v1/turns', { status: 'failed' }],
  ['/v1/gaps', { status: 'open' }],
  ['/v1/gaps', { order: 'newest' }],
  ['/v1/rejects', {}],
  ['/v1/alerts', { kind: 'gap' }],
];
for (const [path, query] of lists) {
  test(`${path}?${new URLSearchParams(query)} gives the same items in pages, and refuses a bad cursor`, async () => {
    const whole = await api.list(path, query);
    assert.equal(whole.length, 7);
    assert.deepEqual(await api.list(path, { ...query, limit: 2 }), whole);
    const response = await api.get(`${path}?${new URLSearchParams({ ...query, cursor: 'not a cursor' })}`);
    assert.equal(assertProblem(response, 422, 'invalid_field').field, 'cursor');
  });
}

test('conversations are listed by id, and a prefix is plain text', async () => {
  const ids = ['p%1', 'pX1', 'p_1', 'px1', 'p😀', `p${'long'.repeat(50)}`];
  await api.appendAll(ids.map((conversationId) => ({ conversationId, deliver: false })));
  const search = async (prefix, query) => idsOf(await api.list('/v1/conversations', { prefix, ...query }));
  assert.deepEqual(await search('p'), ids.toSorted());
  assert.deepEqual(await search('p', { state: 'idle' }), ids.toSorted());
  assert.deepEqual(await search('p', { state: 'gap' }), []);
  for (const id of ids) assert.deepEqual(await search([...id].slice(0, Math.max(2, id.length - 1)).join('')), [id]);
});

test('afterSeq starts the messages after that seq', async () => {
  assert.deepEqual(seqsOf(await api.list(pathOf('talk', '/messages'), { afterSeq: 4, limit: 2 })), [5, 6, 7]);
});

test('gaps can be narrowed by status and conversation', async () => {
  assert.deepEqual(idsOf(await api.list('/v1/gaps', { conversationId: 'gapped-3' })), ['gapped-3']);
  assert.deepEqual(await api.list('/v1/gaps', { status: 'filled' }), []);
});

test('a bad filter is refused by name', async () => {
  const bad = [
    ['/v1/conversations?state=stuck', 'state'],
    ['/v1/turns?status=done', 'status'],
    ['/v1/turns', 'status'],
    ['/v1/gaps?status=shut', 'status'],
    ['/v1/gaps?limit=many', 'limit'],
    ['/v1/gaps?limit=0', 'limit'],
    [pathOf('talk', '/messages?afterSeq=x'), 'afterSeq'],
  ];
  for (const [path, field] of bad)
    assert.equal(assertProblem(await api.get(path), 422, 'invalid_field').field, field, path);
});

test('what is unknown is 404, and a wrong method is 405', async () => {
  const unknown = ['', '/messages', '/turns', '/leaves'].map((rest) => pathOf('nobody', rest));
  for (const path of [...unknown, '/v1/turns/nothing', '/v1/nothing', '/v2/stats']) {
    assertProblem(await api.get(path), 404, 'not_found');
  }
  const response = await api.get('/v1/messages');
  assertProblem(response, 405, 'method_not_allowed');
  assert.equal(response.headers.allow, 'POST');
});
