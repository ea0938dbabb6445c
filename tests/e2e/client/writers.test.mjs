// The client's optimistic and locking writers.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { after, test } from 'node:test';
import { pathOf, range, startInorder, until } from '../support/index.mjs';
import { clientOf, meddledClientOf } from './support.mjs';

const inorder = await startInorder({ delivery: 'pull' });
after(() => inorder.stop());
const client = clientOf(inorder);
const bodiesOf = async (id) => (await client.messages(id).toArray()).map(({ body }) => body);

test('an optimistic writer that loses composes again from the new history', async () => {
  const seen = [];
  const compose = async (history, attempt) => {
    seen.push(history.map(({ body }) => body));
    if (attempt === 1) await client.append({ conversationId: 'tabs', body: 'other tab', deliver: false });
    return ['question', `answer ${attempt}`];
  };
  const receipts = await client.optimistic('tabs', compose, { deliver: false });
  assert.deepEqual(seen, [[], ['other tab']]);
  assert.deepEqual(
    receipts.map(({ seq }) => seq),
    [2, 3],
  );
  assert.deepEqual(await bodiesOf('tabs'), ['other tab', 'question', 'answer 2']);
});

for (const [retries, attempts] of [
  [undefined, 3],
  [0, 1],
  [99, 3],
]) {
  test(`with retries ${retries}, a writer that always loses gives up after ${attempts}`, async () => {
    const id = `loser ${retries}`;
    const compose = async (_history, attempt) => {
      await client.append({ conversationId: id, body: attempt });
      return ['never stored'];
    };
    const error = await client.optimistic(id, compose, { retries }).catch((error) => error);
    assert.deepEqual([error.code, error.headSeq], ['conversation_changed', attempts]);
    assert.deepEqual(
      error.missed.map(({ body }) => body),
      [attempts],
    );
    assert.deepEqual(await bodiesOf(id), range(1, attempts));
  });
}

test('an optimistic writer can read only the end, and can follow an erasure', async () => {
  await client.appendBatch(range(1, 5).map((body) => ({ conversationId: 'end', body })));
  await client.optimistic('end', (history) => [history.map(({ seq }) => seq)], { last: 2, retries: 0 });
  assert.deepEqual((await bodiesOf('end')).at(-1), [4, 5]);
  await inorder.api.delete(pathOf('end'));
  const [receipt] = await client.optimistic('end', (history) => [history.length], { retries: 0 });
  assert.deepEqual([receipt.seq, await bodiesOf('end')], [7, [0]]);
});

test('a lock keeps others out past its first lease, and is released', async () => {
  const result = await client.withLock(
    'held',
    async (lock) => {
      const { lockedUntil } = await client.conversation('held');
      await until(async () => (await client.stats()).now > lockedUntil);
      const refusal = await client.withLock('held', assert.fail).catch((error) => error);
      assert.equal(refusal.code, 'conversation_locked');
      assert.ok(refusal.retryAfterMs > 0);
      await lock.append(['question', 'answer']);
      return lock.headSeq;
    },
    { leaseMs: 2000 },
  );
  assert.equal(result, 0);
  assert.equal((await client.append({ conversationId: 'held', body: 'next' })).seq, 3);
});

test('a job that throws releases its lock', async () => {
  await assert.rejects(
    client.withLock('thrown', () => Promise.reject(new Error('no model'))),
    /no model/,
  );
  assert.equal(await client.withLock('thrown', () => 'free'), 'free');
});

test('a holder that is cut off is told, and can neither write nor release', async () => {
  let cutOff = true;
  const holder = meddledClientOf(inorder, (path, forward) =>
    cutOff && path.endsWith('/heartbeat') ? Promise.reject(new TypeError('offline')) : forward(),
  );
  const job = async (lock) => {
    await until(async () => (await inorder.api.post(pathOf('lapsed', '/lock'), { leaseMs: 60_000 })).status === 200);
    cutOff = false;
    await once(lock.signal, 'abort');
    assert.equal(lock.signal.reason.code, 'lock_lost');
    await lock.append(['too late']);
  };
  await assert.rejects(holder.withLock('lapsed', job, { leaseMs: 1000 }), { code: 'lock_lost' });
  await assert.rejects(client.append({ conversationId: 'lapsed', body: 1 }), { code: 'conversation_locked' });
  assert.equal((await client.conversation('lapsed')).headSeq, 0);
});
