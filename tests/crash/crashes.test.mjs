import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathOf, range, seededRandom, shuffled, startInorder, tally, until } from '../e2e/support/index.mjs';
import { judge } from './judge.mjs';

const SEED = Number(process.env.SEED ?? 1);
const CONVERSATIONS = 1000;
const MESSAGES_EACH = 50;
const KILLS = 20;
const SENDERS = 20;
const PATIENCE = { timeoutMs: 300_000 };

const settings = {
  LEASE: '3s',
  SWEEP_INTERVAL: '1s',
  GAP_TIMEOUT: '5s',
  // More attempts than kills and handler errors can use up, so that no turn is given up.
  RETRY_DELAYS: Array(KILLS + 10)
    .fill('50ms')
    .join(),
};

/** The three ways in. Each sends some messages of one conversation and gives their seqs. */
const routes = {
  together: (inorder, messages) => appendOverHttp(inorder.api, messages),
  apart: (inorder, messages) => appendOverHttp(inorder.producer.api, messages),
  async queue(inorder, messages, random) {
    const envelopes = messages.map(({ conversationId, body, position }) => ({ conversationId, body, seq: position }));
    await inorder.queue.sendAll(shuffled([...envelopes, ...envelopes.filter(() => random() < 0.1)], random));
    return envelopes.map(({ seq }) => seq);
  },
};

async function appendOverHttp(api, messages) {
  const envelopes = messages.map(({ conversationId, body }) => ({ conversationId, body, idempotencyKey: body }));
  const results =
    envelopes.length === 1 ? [await api.act('/v1/messages', envelopes[0])] : await api.appendAll(envelopes);
  return results.map(({ seq }) => seq);
}

/** Repeats a request that a kill has cut off. Any answer but success fails the run. */
async function despiteKills(request) {
  const cutOff = (error) => {
    if (!['ECONNRESET', 'ECONNREFUSED', 'EPIPE'].includes(error.code)) throw error;
  };
  return until(() => request().catch(cutOff), PATIENCE);
}

/** Sends all of some conversations, interleaved, a few messages at a time. */
async function send(inorder, conversations, random) {
  const unfinished = [...conversations];
  while (unfinished.length > 0) {
    const index = Math.floor(random() * unfinished.length);
    const { id, route, accepted } = unfinished[index];
    const last = Math.min(accepted.length + 1 + Math.floor(random() * 8), MESSAGES_EACH);
    const messages = range(accepted.length + 1, last).map((position) => ({
      conversationId: id,
      position,
      body: `${id} says ${position}`,
    }));
    const shuffleSeed = Math.floor(random() * 2 ** 32);
    const seqs = await despiteKills(() => routes[route](inorder, messages, seededRandom(shuffleSeed)));
    accepted.push(...messages.map(({ body }, i) => ({ seq: seqs[i], body })));
    if (last === MESSAGES_EACH) unfinished.splice(index, 1);
  }
}

async function killAtRandom(inorder, countAccepted, random) {
  const moments = range(1, KILLS).map(() => random() * CONVERSATIONS * MESSAGES_EACH);
  for (const moment of moments.sort((a, b) => a - b)) {
    await until(() => countAccepted() >= moment, PATIENCE);
    await sleep(random() * 100);
    await inorder.restart();
  }
}

async function readHistory({ api }, { id, route, accepted }, calls) {
  const summary = await api.conversation(id);
  const list = (path, query) => (summary ? api.list(path, query) : []);
  return {
    accepted,
    mayDrop: route !== 'together',
    calls,
    summary,
    messages: await list(pathOf(id, '/messages')),
    turns: await list(pathOf(id, '/turns')),
    gaps: await list('/v1/gaps', { conversationId: id }),
  };
}

test(`50,000 messages in 1,000 conversations keep the promises through ${KILLS} SIGKILLs (SEED=${SEED})`, async (t) => {
  const inorder = await startInorder({ apart: true, settings, producerSettings: settings });
  t.after(() => inorder.stop());
  const random = seededRandom(SEED);
  const fork = () => seededRandom(Math.floor(random() * 2 ** 32));

  const mood = fork();
  inorder.handler.respond = async (turn, call) => {
    await sleep(mood() * 20);
    if (mood() < 0.02) return { status: 500 };
    call.reply = `${turn.id} attempt ${turn.attempt}`;
    return { json: { reply: call.reply } };
  };

  const conversations = range(1, CONVERSATIONS).map((n) => {
    const route = ['together', 'together', 'apart', 'queue'][n % 4];
    return { id: `${route}-${n}`, route, accepted: [] };
  });
  const countAccepted = () => conversations.reduce((sum, { accepted }) => sum + accepted.length, 0);
  const shares = Object.groupBy(shuffled(conversations, random), (_, i) => i % SENDERS);
  const started = Date.now();
  await Promise.all([
    ...Object.values(shares).map((share) => send(inorder, share, fork())),
    killAtRandom(inorder, countAccepted, fork()),
  ]);

  // A plain Queue producer says how far it got, so that a lost last message can be flagged.
  const queued = conversations.filter(({ route }) => route === 'queue');
  await inorder.queue.sendAll(queued.map(({ id }) => ({ conversationId: id, headSeq: MESSAGES_EACH })));
  const sent = Date.now();
  const settled = async () => {
    await sleep(500);
    const summaries = await inorder.api.list('/v1/conversations', { state: 'idle' });
    return summaries.filter(({ appliedSeq }) => appliedSeq === MESSAGES_EACH).length === CONVERSATIONS;
  };
  // If it never settles, the judge says which conversations are at fault.
  await until(settled, { timeoutMs: 120_000 }).catch(() => {});
  t.diagnostic(`sent in ${(sent - started) / 1000} s, and settled ${(Date.now() - sent) / 1000} s later`);

  const calls = Object.groupBy(inorder.handler.calls, ({ turn }) => turn.conversationId);
  const broken = [];
  const fates = Object.fromEntries(Object.keys(routes).map((route) => [route, []]));
  for (const conversation of conversations) {
    const { id, route, accepted } = conversation;
    const history = await readHistory(inorder, conversation, calls[id] ?? []);
    broken.push(...judge(history).map((anomaly) => `${id}: ${anomaly}`));
    const statuses = new Map(history.messages.map(({ seq, status }) => [seq, status]));
    fates[route].push(...accepted.map(({ seq }) => statuses.get(seq) ?? 'dropped by the queue'));

    if (route === 'apart') {
      const log = await inorder.producer.api.list(pathOf(id, '/messages'));
      assert.deepEqual(
        log.map(({ seq, body }) => ({ seq, body })),
        accepted,
        `the producer's log of ${id}`,
      );
    }
  }
  for (const [route, list] of Object.entries(fates)) t.diagnostic(`${route}: ${JSON.stringify(tally(list))}`);
  const turnIds = new Set(inorder.handler.calls.map(({ turn }) => turn.id));
  t.diagnostic(`${inorder.handler.calls.length} handler calls for ${turnIds.size} turns`);

  assert.deepEqual(broken, []);
  assert.deepEqual(await inorder.api.list('/v1/rejects'), []);
});
