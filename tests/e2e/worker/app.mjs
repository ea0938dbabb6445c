// A user's Worker with a stream for each thing that the tests try. `POST /do` calls one of `actions`.

// Then the package.
import { deliver, settled } from 'inorder/testing';
import { createInorder, stream, TurnFailure } from 'inorder/worker';
// First, so that it sees the globals before inorder can change them.
import { globalsAtStart, readGlobals } from './globals.mjs';

/** What the user's own code has seen. Locally a Worker and its objects share one isolate. */
const seen = [];

const insert = (db, key, value) => db.prepare('INSERT INTO rows (key, value) VALUES (?, ?)').bind(key, value);
const record = (turn, db) => turn.messages.map(({ body }) => insert(db, turn.key, body.n));

/** What a handler does is named by its turn's last message. */
const scripts = {
  reply: (turn, { db }) => ({ statements: record(turn, db), reply: { ...turn, token: undefined } }),
  nothing: () => {},
  'bad SQL at first': (turn, { db }) => ({
    statements: [...record(turn, db), ...(turn.attempt === 1 ? [insert(db, turn.key, null)] : [])],
  }),
  'give up': () => {
    throw new TurnFailure('no such customer', { permanent: true });
  },
  'ask for an hour': () => {
    throw new TurnFailure('busy', { retryAfterMs: 3_600_000 });
  },
  'throw what has no text': () => Promise.reject(Object.create(null)),
  'return a list': (turn, { db }) => record(turn, db),
  'return a promise': (_, { env }) => ({ statements: [env.APP_DB.prepare('SELECT 1').run()] }),
  'reply too much': () => ({ reply: 'x'.repeat(200_000) }),
  async hang(turn, { db, signal }) {
    seen.push(`started ${turn.key}`);
    await new Promise((resolve) => signal.addEventListener('abort', resolve));
    seen.push(`aborted ${turn.key}`);
    return { statements: [insert(db, turn.key, -1)], reply: 'stale' };
  },
};
const scripted = (turn, context) => scripts[turn.messages.at(-1).body.do](turn, context);

const ordered = createInorder({
  bindings: { db: 'APP_DB' },
  retryDelays: ['10ms'],
  streams: {
    numbered: stream({
      queue: 'numbered',
      key: (event) => event.order.id,
      seq: (event) => (event.n === 'throw' ? event.missing.field : event.n),
      onGap: 'block',
      handle: (turn, { db }) => ({ statements: record(turn, db) }),
    }),
    repaired: stream({
      queue: 'repaired',
      key: (event) => event.id,
      seq: (event) => BigInt(event.n),
      gapTimeout: '100ms',
      onGap: 'skip',
      handle: (turn, { db }) => ({ statements: record(turn, db) }),
      fetchMissing(id, { fromSeq, toSeq }, env) {
        if (id === 'broken') throw new Error('the source is down');
        seen.push(`asked for ${id} ${fromSeq}-${toSeq} ${'APP_DB' in env}`);
        return Array.from({ length: toSeq - fromSeq + 1 }, (_, i) => ({ id, n: fromSeq + i }));
      },
    }),
    stamped: stream({
      queue: ['stamped', 'stamped-too'],
      key: (event) => event.user,
      id: (event) => event.eventId,
      handle: (turn, { db }) => ({ statements: record(turn, db) }),
    }),
    chat: stream({ prefix: 'sms/', handle: scripted }),
    restarting: stream({ onNewMessage: 'restart', handle: scripted }),
    hurried: stream({ turnTimeout: '200ms', retryDelays: [], handle: scripted }),
    chain: stream({
      retryDelays: [],
      turnMaxMessages: 1,
      async handle({ key, messages: [{ body }] }, { env }) {
        if (body.n < 100) await ordered.streams.chain.append(env, key, { n: body.n + 1 });
        return { statements: [insert(env.APP_DB, key, body.n)] };
      },
    }),
    pulled: stream({ pull: true }),
  },
});

export const { InorderDispatcher, InorderRunner } = ordered;

const globalsOnceLoaded = readGlobals();

const actions = {
  seen: () => seen,
  globals: () => ({ before: globalsAtStart, after: globalsOnceLoaded }),
  append(env, name, key, event, { rows = [], on = 'APP_DB', ...options } = {}) {
    const statements = rows.map((value) => insert(env[on], `${key} own`, value));
    return ordered.streams[name].append(env, key, event, { ...options, statements });
  },
  reply: (env, name, ...args) => ordered.streams[name].reply(env, ...args),
  database: (env, name, key) => ordered.streams[name].database(env, key),
  cancel: (env, name, ...args) => ordered.streams[name].cancel(env, ...args),
  client: (env, method, ...args) => ordered.client(env)[method](...args),
  deliver: (env, ...args) => deliver(ordered, env, ...args),
  settled: (env, ...args) => settled(ordered, env, ...args),
  without: (env, binding, action, ...args) => actions[action]({ ...env, [binding]: undefined }, ...args),
  otherDatabase: (env, action, ...args) => actions[action]({ ...env, APP_DB: env.DB }, ...args),
};

export default ordered.wrap(
  {
    async fetch(request, env) {
      const { pathname } = new URL(request.url);
      if (pathname !== '/do') return new Response(`mine: ${pathname}`);
      const [action, ...args] = await request.json();
      try {
        return Response.json({ value: await actions[action](env, ...args) });
      } catch (error) {
        return Response.json({ error: { ...error, name: error.name, message: error.message } });
      }
    },
    queue: (batch) => void seen.push(`queue ${batch.queue}`),
    scheduled: (controller) => void seen.push(`cron ${controller.cron}`),
  },
  { path: '/ops/inorder' },
);
