// A caller can wait for the reply to its message.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { gate, pathOf, pick, range, SIGNING_SECRET, startInorder, until } from '../support/index.mjs';

// Two secrets, as during a rotation: the recorder checks that every call is signed with each.
const secrets = `whsec_${Buffer.alloc(32, 9).toString('base64')},${SIGNING_SECRET}`;
const inorder = await startInorder({
  probe: true,
  settings: {
    SIGNING_SECRET: secrets,
    RETRY_DELAYS: 'none',
    ON_FAILURE: 'skip',
    SWEEP_INTERVAL: '1h',
    CANARY_INTERVAL: '0',
    LEASE: '10m',
  },
});
after(() => inorder.stop());
const { api, handler, probe } = inorder;
const replyTo = (id, seq, waitMs = 25_000) => api.get(pathOf(id, `/reply?seq=${seq}&waitMs=${waitMs}`));

async function startTurn(id, answer) {
  const thinking = gate();
  handler.on(id, () => thinking.opened.then(() => answer));
  await api.append(id);
  await until(() => handler.turns(id).length === 1);
  return thinking;
}

/** Gives the pending answers, once the dispatcher has heard of each. */
async function waitingCalls(id, count) {
  await probe.reset();
  const answers = range(1, count).map(() => replyTo(id, 1));
  await until(async () => (await probe.counts()).objectRequests >= count);
  return answers;
}

test('everyone who waits gets the entry of the turn that applied the seq, and so does a later caller', async () => {
  const thinking = await startTurn('asked', { json: { reply: 'answer' } });
  const waiting = await waitingCalls('asked', 3);
  thinking.open();
  const responses = [...(await Promise.all(waiting)), await replyTo('asked', 1, 0)];
  const [entry] = await api.list(pathOf('asked', '/turns'));
  assert.equal(entry.reply, 'answer');
  for (const { status, body } of responses) assert.deepEqual([status, body], [200, entry]);
});

test('a turn that is given up answers too', async () => {
  const thinking = await startTurn('refused', { status: 500 });
  const [waiting] = await waitingCalls('refused', 1);
  thinking.open();
  assert.deepEqual(pick((await waiting).body, 'status', 'fromSeq'), { status: 'failed', fromSeq: 1 });
});

test('a turn that is completed over HTTP wakes the caller', async () => {
  (await startTurn('deferred', { json: { deferred: true } })).open();
  const [waiting] = await waitingCalls('deferred', 1);
  const [{ id, token }] = handler.turns('deferred');
  await api.act(`/v1/turns/${id}/complete`, { token, reply: 'later' });
  assert.equal((await waiting).body.reply, 'later');
});

test('a wait that runs out is 204, and a long one costs D1 no more than a short one', async () => {
  await startTurn('slow');
  const trips = [];
  for (const waitMs of [100, 2500]) {
    await probe.reset();
    assert.equal((await replyTo('slow', 1, waitMs)).status, 204);
    trips.push((await probe.counts()).d1RoundTrips);
  }
  // The one more may be the totals, which are written a moment after the last traffic.
  assert.ok(trips[1] <= trips[0] + 1, `${trips} trips`);
});
