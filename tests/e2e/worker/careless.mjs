// A user's Worker that makes easy mistakes, and meets awkward values. `POST /do` calls one of `actions`.
import { env as imported } from 'cloudflare:workers';
import { deliver } from 'inorder/testing';
import { createInorder, stream } from 'inorder/worker';

const INSERT = 'INSERT INTO rows (key, value) VALUES (?, ?)';
const preparedAtStart = { APP_DB: imported.APP_DB.prepare(INSERT), APP_DB_1: imported.APP_DB_1.prepare(INSERT) };

/** The ways to a statement on the binding `name`. */
const routes = {
  env: (env, name) => env[name].prepare(INSERT),
  session: (env, name) => env[name].withSession('first-primary').prepare(INSERT),
  import: (_, name) => imported[name].prepare(INSERT),
  start: (_, name) => preparedAtStart[name],
  rebound: (env, name) => env[name].prepare(INSERT).bind(0, 0),
};

class Result {
  reply = 'from a class';
}

const returns = {
  Response: () => new Response('no', { status: 500 }),
  Error: () => new Error('no'),
  Map: () => new Map([['reply', 1]]),
  Date: () => new Date(),
  'empty list': () => [],
  false: () => false,
  statement: (db) => db.prepare('SELECT 1'),
  'Response as the reply': () => ({ reply: new Response('no') }),
  null: () => null,
  'empty object': () => ({}),
  instance: () => new Result(),
};

/** What JSON cannot bring from the test. */
const values = {
  bigint: 9007199254740993n,
  'large float': 2 ** 60,
  'invalid Date': new Date(Number.NaN),
  NaN: Number.NaN,
  Set: new Set([1]),
  function: () => {},
};
const revive = (_, value) => (typeof value === 'string' && value.startsWith('=') ? values[value.slice(1)] : value);
const shown = (value) => `${typeof value} ${value}`;

const ordered = createInorder({
  bindings: { db: imported.INORDER_DATABASES?.split(',') ?? 'APP_DB' },
  retryDelays: [],
  outagePatience: 0,
  streams: {
    writes: stream({
      handle({ key, messages: [{ body }] }, { env, db }) {
        const statement = body.on ? routes[body.by](env, body.on) : db.prepare(INSERT);
        return { statements: [statement.bind(key, 1)] };
      },
    }),
    returns: stream({ handle: ({ key }, { db }) => returns[key](db) }),
    amounts: stream({
      queue: 'amounts',
      key: (event) => event.id,
      seq: (event) => event.n,
      gapTimeout: '50ms',
      historyTurns: 1,
      fetchMissing: (id, { fromSeq }) => [{ id, n: fromSeq, amount: values[id] }],
      handle({ key, messages, history }, { env }) {
        const row = ({ amount, isCareless }) =>
          env.APP_DB.prepare(INSERT).bind(key, isCareless ? amount : shown(amount));
        const earlier = history.flatMap(({ messages, reply }) => [shown(messages[0].body.amount), shown(reply.amount)]);
        return {
          statements: messages.map(({ body }) => row(body)),
          reply: { amount: messages[0].body.amount, earlier },
        };
      },
    }),
  },
});

export const { InorderDispatcher, InorderRunner } = ordered;

const actions = {
  create: (_, options) => void createInorder(options),
  append(env, name, key, event, { by, on } = {}) {
    const statements = on ? [routes[by](env, on).bind(`${key} own`, 1)] : [];
    return ordered.streams[name].append(env, key, event, { statements });
  },
  async reply(env, name, key, seq) {
    const turn = await ordered.streams[name].reply(env, key, seq);
    return { earlier: turn.reply?.earlier, status: turn.status };
  },
  database: (env, name, key) => ordered.streams[name].database(env, key),
  client: (env, method, ...args) => ordered.client(env)[method](...args),
  deliver: async (env, events, options) => void (await deliver(ordered, env, 'amounts', events, options)),
};

export default ordered.wrap({
  async fetch(request, env) {
    const [action, ...args] = JSON.parse(await request.text(), revive);
    try {
      return Response.json({ value: await actions[action](env, ...args) });
    } catch (error) {
      return Response.json({ error: { ...error, name: error.name, message: `${error.message} ${error.cause ?? ''}` } });
    }
  },
});
