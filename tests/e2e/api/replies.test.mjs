// A caller can wait for the reply to its message.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { gate, pathOf, range, SIGNING_SECRET, startInorder, until } from '../support/index.mjs';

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
