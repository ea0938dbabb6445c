import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  databaseBindings,
  pathOf,
  range,
  seededRandom,
  shuffled,
  startInorder,
  tally,
  until,
} from '../e2e/support/index.mjs';
import { judge } from './judge.mjs';

const SEED = Number(process.env.SEED ?? 1);
const CONVERSATIONS = Number(process.env.CONVERSATIONS ?? 1000);
const MESSAGES_EACH = 50;
const KILLS = Number(process.env.KILLS ?? 20);
/** With several, one more is added halfway. */
const DATABASES = Number(process.env.DATABASES ?? 1);
const DATABASES_AT_END = DATABASES > 1 ? DATABASES + 1 : 1;
const SENDERS = 20;
const PATIENCE = { timeoutMs: 300_000 };

const settings = {
  LEASE: '3s',
  SWEEP_INTERVAL: '1s',
  GAP_TIMEOUT: '5s',
  ON_GAP: 'skip',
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
  // A database that is added halfway gets only the conversations that start after that.
  const atOnce = DATABASES > 1 ? Math.ceil(conversations.length / 5) : conversations.length;
  while (unfinished.length > 0) {
    const index = Math.floor(random() * Math.min(unfinished.length, atOnce));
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

const listing = (count) => ({ INORDER_DATABASES: databaseBindings(count).join() });

async function killAtRandom(inorder, countAccepted, random) {
  const moments = range(1, KILLS).map(() => random() * CONVERSATIONS * MESSAGES_EACH);
  for (const [kill, moment] of moments.sort((a, b) => a - b).entries()) {
    await until(() => countAccepted() >= moment, PATIENCE);
    await sleep(random() * 100);
    await inorder.restart(listing(kill >= KILLS / 2 ? DATABASES_AT_END : DATABASES));
  }
}

async function readHistory({ api }, { id, route, accepted }, calls) {
  const summary = await api.conversation(id);
  const list = (path, query) => (summary ? api.list(path, query) : []);
  return {
    accepted,
    // What the queue loses from the producer Worker is fetched back. A plain producer has no log to ask.
    mayDrop: route === 'queue',
    calls,
    summary,
    messages: await list(pathOf(id, '/messages')),
    turns: await list(pathOf(id, '/turns')),
    gaps: await list('/v1/gaps', { conversationId: id }),
  };
}

test(`${CONVERSATIONS} conversations of ${MESSAGES_EACH} messages keep the promises through ${KILLS} SIGKILLs (SEED=${SEED})`, async (t) => {
  const inorder = await startInorder({
    apart: true,
    source: 'producer',
    databases: DATABASES_AT_END,
    settings: { ...settings, ...listing(DATABASES) },
    producerSettings: settings,
  });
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
  t.diagnostic(
    `fetched back: ${(await inorder.api.read('/v1/stats')).totals.repaired}, less any counts lost in a kill`,
  );
  const turnIds = new Set(inorder.handler.calls.map(({ turn }) => turn.id));
  t.diagnostic(`${inorder.handler.calls.length} handler calls for ${turnIds.size} turns`);

  const homes = await Promise.all(
    databaseBindings(DATABASES_AT_END).map((binding) => inorder.sqlOn(binding, 'SELECT id FROM inorder_conversations')),
  );
  t.diagnostic(`conversations in each database: ${homes.map(({ length }) => length)}`);
  assert.equal(homes.flat().length, CONVERSATIONS, 'each conversation has one home');
  assert.ok(
    homes.every(({ length }) => length > 0),
    'each database has conversations',
  );
  assert.deepEqual(broken, []);
  assert.deepEqual(await inorder.api.list('/v1/rejects'), []);
});
