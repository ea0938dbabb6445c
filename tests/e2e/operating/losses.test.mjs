// Each kind of loss can be seen, and dealt with once.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { assertProblem, pathOf, pick, range, startInorder, startInorderFor, until } from '../support/index.mjs';

const inorder = await startInorder({ settings: { ON_GAP: 'skip', GAP_TIMEOUT: '200ms' } });
after(() => inorder.stop());
const { api, handler, queue } = inorder;

const envelopes = (conversationId, seqs, body = 'text') => seqs.map((seq) => ({ conversationId, seq, body }));
const gapsOf = (conversationId, query) => api.list('/v1/gaps', { conversationId, ...query });
const rejectsOf = async (id) => (await api.list('/v1/rejects')).filter(({ conversationId }) => conversationId === id);
const span = (fromSeq, toSeq = fromSeq) => ({ fromSeq, toSeq });

/** Sends `seqs`, lets what is missing be skipped, and then sends `late`. */
async function skipThen(id, seqs, late) {
  await api.appendAll(envelopes(id, seqs));
  await inorder.reaches(id, { appliedSeq: seqs.at(-1), state: 'idle' });
  await api.appendAll(envelopes(id, late));
  return gapsOf(id, { order: 'oldest' });
}

describe('gaps', () => {
  test('a replay delivers what came late and no neighbour, once', async () => {
    const [gap] = await skipThen('replayed', [1, 6], [2, 4]);
    assert.deepEqual(pick(gap, 'awaiting', 'undelivered'), { awaiting: [], undelivered: [span(2), span(4)] });
    assert.equal((await gapsOf('replayed', { undelivered: true })).length, 1);

    const answers = await Promise.all([1, 2].map(() => api.act(`/v1/gaps/${gap.id}/replay`)));
    assert.deepEqual(answers.map(({ count }) => count).sort(), [0, 2]);
    await until(() => handler.seqs('replayed').length === 4);
    await inorder.reaches('replayed', { state: 'idle' });
    assert.equal((await api.act(`/v1/gaps/${gap.id}/replay`)).count, 0);
    assert.deepEqual(handler.seqs('replayed'), [1, 6, 2, 4]);
    assert.deepEqual(await gapsOf('replayed', { undelivered: true }), []);
  });

  test('one call replays what came late in every gap', async () => {
    await Promise.all([skipThen('all-a', [2, 4], [1, 3]), skipThen('all-b', [3], [2])]);
    assert.equal((await api.act('/v1/gaps/replay')).count, 3);
    assert.equal((await api.act('/v1/gaps/replay')).count, 0);
    await until(() => handler.seqs('all-a').length === 4 && handler.seqs('all-b').length === 2);
    assert.deepEqual(
      [handler.seqs('all-a'), handler.seqs('all-b')],
      [
        [2, 4, 1, 3],
        [3, 2],
      ],
    );
  });

  test('a dismissed loss leaves the count of missing messages', async () => {
    const [gap] = await skipThen('dismissed', [4], []);
    const missing = async () => (await api.read('/v1/stats')).missingMessages;
    const before = await missing();
    assert.equal((await api.act(`/v1/gaps/${gap.id}/dismiss`)).dismissed, true);
    await until(async () => (await missing()) === before - 3);
    assert.deepEqual(await gapsOf('dismissed', { dismissed: false }), []);
  });

  test('the fate of each seq is told in ranges', async () => {
    await skipThen('fates', [1, 5], [3]);
    const fates = await api.list(pathOf('fates', '/fates'));
    assert.deepEqual(
      fates.map(({ fromSeq, toSeq, fate }) => `${fromSeq}-${toSeq} ${fate}`),
      ['1-1 applied', '2-2 lost', '3-3 late', '4-4 lost', '5-5 applied'],
    );
  });

  test('truncate undoes a wild seq, after which the real hole is an ordinary gap', async () => {
    await queue.send(envelopes('wild', [1, 5000]));
    await inorder.reaches('wild', { state: 'gap' });
    await api.appendAll(envelopes('wild', [2, 4]));
    await inorder.reaches('wild', { state: 'gap', appliedSeq: 2 });

    assert.equal((await api.act(pathOf('wild', '/truncate'), { afterSeq: 4 })).headSeq, 4);
    await inorder.reaches('wild', { appliedSeq: 4, state: 'idle' });
    assert.deepEqual(handler.seqs('wild'), [1, 2, 4]);
    assert.deepEqual(handler.turns('wild').at(-1).skipped, [{ ...span(3), reason: 'gap' }]);
    assert.deepEqual(
      (await rejectsOf('wild')).map(({ payload }) => JSON.stringify(payload).includes('5000')),
      [true],
    );
  });
});

describe('erased conversations', () => {
  test('a counter that restarts raises one stale alert, and works again after a forget', async () => {
    await api.appendAll(envelopes('device', [1, 2], 'old'));
    await inorder.reaches('device', { appliedSeq: 2 });
    await api.delete(pathOf('device'));
    await queue.sendAll(envelopes('device', [1, 2], 'new'));
    await inorder.flush();
    const stale = await inorder.listed('/v1/alerts', { kind: 'stale' }, (alert) => alert.conversationId === 'device');
    assert.equal(stale.length, 1);
    assert.match(stale[0].text, /forget/);

    assert.equal((await api.delete(pathOf('device', '?forget=true'))).status, 200);
    assert.equal(await api.conversation('device'), undefined);
    assert.deepEqual(await inorder.alertKinds({ conversationId: 'device' }), []);
    await queue.send(envelopes('device', [1], 'new'));
    await inorder.reaches('device', { appliedSeq: 1 });
    assert.deepEqual(handler.bodies('device'), ['old', 'old', 'new']);
    const [first, second] = handler.turns('device');
    assert.notEqual(second.id, first.id);
  });

  test('a malformed straggler does not bring text back as a reject', async () => {
    await api.appendAll(envelopes('straggler', [1]));
    await api.delete(pathOf('straggler'));
    await queue.send({ conversationId: 'straggler', seq: 1, text: 'revenant' });
    await inorder.flush();
    assert.doesNotMatch(JSON.stringify(await api.list('/v1/rejects')), /revenant/);
  });

  test('a large erase is unreadable at once, is cleared in steps, and its space is used again', async (t) => {
    const own = await startInorderFor(t, { probe: true, settings: { SWEEP_INTERVAL: '200ms' } });
    const fill = (conversationId) =>
      own.api.appendAll(Array(20_000).fill({ conversationId, deliver: false, body: 'x'.repeat(100) }));
    const bodiesLeft = async () => (await own.sql('SELECT count(body) AS n FROM inorder_messages'))[0].n;
    await fill('first');
    const full = await own.databaseBytes();
    await own.probe.reset();
    await own.api.delete(pathOf('first'));
    assert.deepEqual(await own.api.list(pathOf('first', '/messages')), []);
    await until(async () => (await bodiesLeft()) === 0);
    const { maxRowsWrittenPerBatch } = await own.probe.counts();
    assert.ok(maxRowsWrittenPerBatch < 20_000, `${maxRowsWrittenPerBatch} rows in one batch`);

    await fill('second');
    assert.ok((await own.databaseBytes()) < 1.5 * full);
  });

  test('an id that has only rejects can be erased', async () => {
    await queue.send({ conversationId: 'only-rejects', seq: 1, stray: true });
    await until(async () => (await rejectsOf('only-rejects')).length === 1);
    assert.equal((await api.delete(pathOf('only-rejects'))).status, 200);
    assert.deepEqual(await rejectsOf('only-rejects'), []);
  });
});

describe('rejects', () => {
  test('of JSON Lines on the queue, only the bad line is rejected', async () => {
    const [first, last] = ['line-a', 'line-b'].map((id) => JSON.stringify(envelopes(id, [1], 'sound line')[0]));
    await queue.send([first, '{"broken line', last].join('\n'), { contentType: 'text' });
    await inorder.listed('/v1/rejects', {}, (reject) => JSON.stringify(reject).includes('broken line'));
    assert.doesNotMatch(JSON.stringify(await api.list('/v1/rejects')), /sound line/);
    for (const id of ['line-a', 'line-b']) await inorder.reaches(id, { appliedSeq: 1 });
  });

  test('a reject can be corrected into several envelopes', async () => {
    await queue.send({ conversationId: 'several', seq: 1, stray: true });
    const [{ id }] = await inorder.listed('/v1/rejects', {}, ({ conversationId }) => conversationId === 'several');
    await api.act(`/v1/rejects/${id}/retry`, { envelope: envelopes('several', [1, 2]) });
    await inorder.reaches('several', { appliedSeq: 2 });
    assert.deepEqual(await rejectsOf('several'), []);
  });

  test('many are retried, or discarded, by one call', async () => {
    await queue.send(envelopes('too-far', [100_002, 100_003]));
    await queue.send(range(1, 3).map((seq) => ({ conversationId: 'junk', seq, stray: true })));
    await inorder.flush();
    const junk = await api.list('/v1/rejects', { conversationId: 'junk', code: 'unknown_field' });
    assert.equal(junk.length, 3);
    const discarded = await api.act('/v1/rejects/discard', { conversationId: 'junk', throughId: junk[1].id });
    assert.deepEqual(discarded, { count: 2, more: false });

    await api.append('too-far', 'nearer', { seq: 1000 });
    assert.deepEqual(await api.act('/v1/rejects/retry', { code: 'seq_too_far', conversationId: 'too-far' }), {
      count: 2,
      more: false,
    });
    await inorder.reaches('too-far', { headSeq: 100_003 });
  });

  test('a v8 message that is 3 MB as JSON is kept with its payload cut to fit D1', async (t) => {
    // The v8 format stores a repeated object once.
    const script = `export default { async fetch(request, env) {
      const body = Array(30).fill({ text: 'x'.repeat(100_000) });
      await env.QUEUE.send({ conversationId: 'swollen', seq: 1, body }, { contentType: 'v8' });
      return new Response();
    } }`;
    const sender = {
      name: 'sender',
      modules: true,
      script,
      compatibilityDate: '2026-12-01',
      queueProducers: { QUEUE: 'inorder' },
    };
    const own = await startInorderFor(t, { probe: true, workers: [sender] });
    await own.apiOf('sender').act('/');
    const [{ code }] = await own.listed('/v1/rejects');
    assert.equal(code, 'too_large');
    assert.ok((await own.probe.counts()).maxBoundBytes <= 2_000_000);
  });

  test('one queue message of 5,000 bad envelopes raises few alerts, and holds up nothing', async (t) => {
    const flooded = await startInorderFor(t, { alerts: true, settings: { GAP_TIMEOUT: '200ms' } });
    await flooded.queue.send(Array(5000).fill(1));
    await flooded.queue.send(envelopes('real', [2]));
    await until(() => flooded.alerts.calls.some(({ text }) => text.includes('"gap"')));
    const kinds = await flooded.alertKinds();
    assert.ok(kinds.length <= 20, `${kinds.length} alerts`);
  });
});

test("a provider's retry with a new timestamp is a 409 that names its seq, or a duplicate by choice", async (t) => {
  const own = await startInorderFor(t);
  const send = (at) => own.api.post('/v1/messages', { conversationId: 'c', body: { at }, idempotencyKey: 'k' });
  await own.api.append('c', 'before');
  await send(1);
  const problem = assertProblem(await send(2), 409, 'idempotency_conflict');
  assert.equal(problem.seq, 2);
  assert.match(problem.detail, /ON_KEY_REUSE/);

  await own.restart({ ON_KEY_REUSE: 'duplicate' });
  assert.deepEqual(pick((await send(3)).body, 'seq', 'status'), { seq: 2, status: 'duplicate' });
});

test('FORGET_AFTER leaves nothing of an idle conversation, and keeps one with an unseen loss', async (t) => {
  const settings = { FORGET_AFTER: '1d', ON_GAP: 'skip', GAP_TIMEOUT: '50ms', SWEEP_INTERVAL: '100ms', CANARY_INTERVAL: '0' };
  const own = await startInorderFor(t, { probe: true, settings });
  await own.api.appendAll([...envelopes('finished', [1, 2]), ...envelopes('lossy', [2])]);
  await own.drained();
  await own.probe.advanceClock(2 * 86_400_000);
  await until(async () => (await own.api.conversation('finished')) === undefined);
  await until(async () => (await own.tablesHolding('finished')).length === 0);

  const [gap] = await own.api.list('/v1/gaps', { conversationId: 'lossy' });
  await own.api.act(`/v1/gaps/${gap.id}/dismiss`);
  await own.probe.advanceClock(2 * 86_400_000);
  await until(async () => (await own.tablesHolding('lossy')).length === 0);
});
