import assert from 'node:assert/strict';
import { after, afterEach, test } from 'node:test';
import { assertProblem, range, startInorder, tally, until } from '../support/index.mjs';

const inorder = await startInorder({ probe: true, delivery: 'binding', settings: { SIGNING_SECRET: undefined } });
after(() => inorder.stop());
const { api, handler, probe } = inorder;
afterEach(() => probe.heal());

const post = (envelope, options) => api.post('/v1/messages', envelope, options);
const withKey = (key) => ({ headers: { 'idempotency-key': key } });
const outcomes = (results) => results.map(({ seq, status }) => `${seq} ${status}`);

test('a key again is a duplicate with the original seq', async () => {
  const envelope = { conversationId: 'repeat', body: 'a', idempotencyKey: 'k1' };
  await post(envelope);
  await api.append('repeat', 'b');
  const again = await post(envelope);
  assert.deepEqual([again.status, again.body], [200, { conversationId: 'repeat', seq: 1, status: 'duplicate' }]);
});

test('keys are scoped to the conversation', async () => {
  const results = await api.appendAll(['p', 'q'].map((id) => ({ conversationId: id, body: id, idempotencyKey: 'k' })));
  assert.deepEqual(outcomes(results), ['1 stored', '1 stored']);
});

test('20 racing first copies store one message', async () => {
  const answers = await Promise.all(range(1, 20).map(() => api.append('racing', 'x', { idempotencyKey: 'k' })));
  assert.deepEqual(tally(outcomes(answers)), { '1 stored': 1, '1 duplicate': 19 });
});

test('duplicates within a batch leave no hole in the numbering', async () => {
  await api.append('holes', 'old', { idempotencyKey: 'old' });
  const keys = ['a', 'old', 'b', 'a', 'c'];
  const results = await api.appendAll(keys.map((key) => ({ conversationId: 'holes', body: key, idempotencyKey: key })));
  assert.deepEqual(outcomes(results), ['2 stored', '1 duplicate', '3 stored', '2 duplicate', '4 stored']);
});

test('the Idempotency-Key header covers a single append', async () => {
  const send = (body) => post({ conversationId: 'header', body }, withKey('request-1'));
  assert.deepEqual([(await send('a')).status, (await send('a')).status], [201, 200]);
  assertProblem(await send('b'), 409, 'idempotency_conflict');
});

test('the Idempotency-Key header covers a whole batch', async () => {
  const batch = ['h1', 'h1', 'h2'].map((conversationId) => ({ conversationId, body: 'same' }));
  const send = async (key) => outcomes((await api.post('/v1/messages/batch', batch, withKey(key))).body.results);
  assert.deepEqual(await send('one'), ['1 stored', '2 stored', '1 stored']);
  assert.deepEqual(await send('one'), ['1 duplicate', '2 duplicate', '1 duplicate']);
  assert.deepEqual(await send('two'), ['3 stored', '4 stored', '2 stored']);
});

test('an append abandoned while its body is on the way, then sent again, is in exactly one turn', async () => {
  const text = JSON.stringify({ conversationId: 'cut', body: 'once', idempotencyKey: 'k' });
  const { request, response } = api.open('POST', '/v1/messages', { headers: { 'content-length': text.length } });
  request.write(text.slice(0, 20), () => request.destroy());
  await assert.rejects(response);

  assert.equal((await post(text)).status, 201);
  await inorder.flush();
  assert.deepEqual(handler.bodies('cut'), ['once']);
});

test('an append abandoned after its commit, then sent again, is in exactly one turn', async () => {
  const envelope = { conversationId: 'abandoned', body: 'once', idempotencyKey: 'k' };
  await probe.inject('d1-commits-then-stalls', { match: 'abandoned', times: 1 });
  await probe.reset();
  const hangUp = api.postToAbandon('/v1/messages', envelope);
  await until(async () => (await probe.counts()).faultsInjected === 1);
  await inorder.reaches('abandoned', { headSeq: 1 });
  await hangUp();
  await probe.heal();

  assert.deepEqual(outcomes([(await post(envelope)).body]), ['1 duplicate']);
  await inorder.reaches('abandoned', { appliedSeq: 1 });
  assert.deepEqual(handler.bodies('abandoned'), ['once']);
});

test('a key is still known a day later: 20 copies at once make no turn and use up no seq', async () => {
  await api.append('provider', 'sms', { idempotencyKey: 'SM1' });
  await inorder.reaches('provider', { appliedSeq: 1 });
  await probe.advanceClock(25 * 3_600_000);
  await inorder.flush();

  const answers = await Promise.all(range(1, 20).map(() => api.append('provider', 'sms', { idempotencyKey: 'SM1' })));
  assert.deepEqual(tally(outcomes(answers)), { '1 duplicate': 20 });
  assert.equal((await api.append('provider', 'next')).seq, 2);
  await inorder.reaches('provider', { appliedSeq: 2 });
  const [first, second] = handler.turns('provider').map(({ messages }) => Date.parse(messages[0].receivedAt));
  assert.ok(second - first > 24 * 3_600_000);
  assert.deepEqual(handler.seqsByTurn('provider'), [[1], [2]]);
});
