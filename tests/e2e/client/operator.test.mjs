// The client's calls for streams, replies and losses. Each test has a stream or a conversation of its own.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { after, test } from 'node:test';
import { gate, pick, startInorder, until } from '../support/index.mjs';
import { clientOf } from './support.mjs';

const streams = {
  events: { keyPath: '/order', seqPath: '/version' },
  blocking: { onGap: 'block' },
  ...Object.fromEntries(['superseded', 'cancelled', 'erased'].map((name) => [name, { onNewMessage: 'restart' }])),
  ...Object.fromEntries(['asking', 'paused', 'failing', 'late', 'lost'].map((name) => [name, {}])),
};
const settings = {
  INORDER_STREAMS: JSON.stringify(streams),
  ON_GAP: 'skip',
  GAP_TIMEOUT: '500ms',
  GAP_PATIENCE: '0',
  RETRY_DELAYS: 'none',
};
const inorder = await startInorder({ delivery: 'pull', settings });
after(() => inorder.stop());
const client = clientOf(inorder);

const append = (conversationId, ...seqs) => client.appendBatch(seqs.map((seq) => ({ conversationId, seq, body: seq })));
const claim = (stream) => until(async () => (await client.claim({ stream, waitMs: 1000 }))[0]);
const itemsOf = (list, count) =>
  until(async () => {
    const items = await list.toArray();
    return items.length === count && items;
  });

/** Runs a pull loop on one stream until the test ends. Gives the errors that it reports. */
function working(t, stream, handle) {
  const [stop, errors] = [new AbortController(), []];
  const ended = client.work({
    stream,
    handle,
    leaseMs: 4000,
    waitMs: 200,
    signal: stop.signal,
    onError: (error) => errors.push(error),
  });
  t.after(() => {
    stop.abort();
    return ended;
  });
  return errors;
}

test("an event in its sender's shape is pulled from its own stream only", async () => {
  await append('plain', 1);
  const event = { order: 'o/1', version: 1 };
  assert.deepEqual(await client.appendEvent('events', event), {
    conversationId: 'events:o/1',
    seq: 1,
    status: 'stored',
  });
  await assert.rejects(client.appendEvent('events', { version: 2 }), { status: 422, message: /\/order/ });
  assert.equal((await client.stats({ stream: 'events' })).backlog, 1);
  assert.equal((await client.conversations({ stream: 'events' }).toArray()).length, 1);
  const turns = await client.claim({ stream: 'events', max: 10 });
  assert.deepEqual(
    turns.map(({ stream, messages }) => [stream, messages[0].body]),
    [['events', event]],
  );
});

test('a caller waits for the reply to its message, and gets null while there is none', async () => {
  await append('asking:1', 1);
  assert.equal(await client.reply('asking:1', 1, { waitMs: 0 }), null);
  const waiting = client.reply('asking:1', 1);
  await client.complete(await claim('asking'), 'answer');
  assert.equal((await waiting).reply, 'answer');
});

test('a paused stream hands out nothing until it is resumed', async () => {
  assert.equal((await client.pauseStream('paused')).state, 'paused');
  await append('paused:1', 1);
  assert.equal((await client.streams().toArray()).find(({ name }) => name === 'paused').backlog, 1);
  assert.deepEqual(await client.claim({ stream: 'paused' }), []);
  assert.equal((await client.resumeStream('paused')).state, 'active');
  assert.equal((await claim('paused')).conversationId, 'paused:1');
});

for (const [stream, settle] of Object.entries({
  superseded: (id) => append(id, 2),
  cancelled: async (id, turn) => assert.deepEqual(await client.cancel(id), { turnId: turn.id, dropped: 0 }),
  erased: (id) => client.request('DELETE', `/v1/conversations/${id}`),
})) {
  test(`a pull worker's signal aborts when its turn is ${stream}`, async (t) => {
    const started = gate();
    const errors = working(t, stream, async (turn, { signal }) => {
      if (turn.messages.length > 1) return;
      started.open(turn);
      await once(signal, 'abort');
      throw new Error('the model call was aborted');
    });
    await append(`${stream}:1`, 1);
    await settle(`${stream}:1`, await started.opened);
    await until(() => errors.length > 0);
    assert.deepEqual(
      errors.map(({ code }) => code),
      ['turn_settled'],
    );
  });
}

test('failed turns are retried and dismissed in bulk, and their alerts acknowledged', async () => {
  const stream = 'failing';
  for (const id of ['failing:1', 'failing:2']) {
    await append(id, 1);
    await client.fail(await claim(stream), { error: 'poison' });
  }
  assert.deepEqual(await client.skipTurns({ conversationId: 'failing:1' }), { count: 1, more: false });
  assert.deepEqual(await client.retryTurns('failed', { stream }), { count: 1, more: false });
  const [dismissed] = await itemsOf(client.turnsByStatus('failed', { stream, dismissed: true }), 1);
  assert.equal(dismissed.conversationId, 'failing:1');

  const [newer, older] = await itemsOf(client.alerts({ stream, kind: 'turn_failed' }), 2);
  assert.equal((await client.acknowledgeAlerts({ stream, throughId: older.id })).count, 1);
  assert.deepEqual(
    (await client.alerts({ stream, acknowledged: false }).toArray()).map(({ id }) => id),
    [newer.id],
  );
});

test('what came late is replayed once, for one gap or for all', async (t) => {
  const stream = 'late';
  working(t, stream, () => {});
  for (const id of ['late:1', 'late:2']) {
    await append(id, 1, 3);
    await inorder.reaches(id, { appliedSeq: 3 });
    await append(id, 2);
  }
  const fates = async () => (await client.fates('late:1', { fromSeq: 2, toSeq: 2 }).toArray()).map(({ fate }) => fate);
  assert.deepEqual(await fates(), ['late']);
  const [gap] = await itemsOf(client.gaps({ stream, undelivered: true }), 2);
  assert.deepEqual([(await client.replayGap(gap.id)).count, (await client.replayGap(gap.id)).count], [1, 0]);
  assert.deepEqual(await client.replayGaps({ stream }), { count: 1, more: false });
  await until(async () => (await fates())[0] === 'applied');
});

test('losses are dismissed, and a forgotten conversation starts again', async () => {
  const stream = 'lost';
  for (const id of ['lost:1', 'lost:2']) await append(id, 2);
  const [gap] = await itemsOf(client.gaps({ stream, lost: true }), 2);
  assert.equal((await client.dismissGap(gap.id)).dismissed, true);
  assert.deepEqual(await client.dismissGaps({ stream }), { count: 1, more: false });
  await client.forget('lost:1');
  await assert.rejects(client.conversation('lost:1'), { code: 'not_found' });
  assert.equal((await append('lost:1', 2))[0].status, 'stored');
});

test('a wild seq is truncated into rejects, which are retried or discarded in bulk', async () => {
  const conversationId = 'blocking:1';
  await append(conversationId, 1, 5000, 5001);
  assert.equal((await client.truncate(conversationId, 1)).headSeq, 1);
  const ids = (await itemsOf(client.rejects({ conversationId }), 2)).map(({ id }) => id);
  const [first] = ids.toSorted((a, b) => a - b);
  assert.deepEqual(pick(await client.reject(first), 'id', 'conversationId'), { id: first, conversationId });
  assert.deepEqual(await client.discardRejects({ conversationId, throughId: first }), { count: 1, more: false });
  assert.deepEqual(await client.retryRejects({ conversationId }), { count: 1, more: false });
  assert.equal((await client.conversation(conversationId)).backlog, 2);
});

test('an id that would lead to another route is refused', async () => {
  for (const id of ['', '..']) await assert.rejects(client.replayGap(id), { code: 'invalid_field' });
});
