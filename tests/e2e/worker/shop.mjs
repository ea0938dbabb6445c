// A user's Worker with `apply`, `orderBy`, follow-ups and query builders. `POST /do` calls one of `actions`.
import { env as imported } from 'cloudflare:workers';
import { sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/d1';
import { integer, sqliteTable, text } from 'drizzle-orm/sqlite-core';
import { deliver, settled } from 'inorder/testing';
import { createInorder, stream } from 'inorder/worker';
import { DummyDriver, Kysely, SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler } from 'kysely';

const rows = sqliteTable('rows', { key: text('key'), value: integer('value') });
const kysely = new Kysely({
  dialect: {
    createAdapter: () => new SqliteAdapter(),
    createDriver: () => new DummyDriver(),
    createIntrospector: (db) => new SqliteIntrospector(db),
    createQueryCompiler: () => new SqliteQueryCompiler(),
  },
});

const insert = (db, key, value) => db.prepare('INSERT INTO rows (key, value) VALUES (?, ?)').bind(key, value);

/** What `apply` gives, by the event's `by`. */
const forms = {
  statement: insert,
  list: (db, key, value) => [insert(db, key, value)],
  Drizzle: (db, key, value) => drizzle(db).insert(rows).values({ key, value }),
  "Drizzle's toSQL": (db, key, value) => drizzle(db).insert(rows).values({ key, value }).toSQL(),
  "Drizzle's sql": (_, key, value) => sql`INSERT INTO ${rows} (key, value) VALUES (${key}, ${value})`,
  "Drizzle's run": (db, key, value) => drizzle(db).run(sql`INSERT INTO rows (key, value) VALUES (${key}, ${value})`),
  Kysely: (_, key, value) => kysely.insertInto('rows').values({ key, value }),
  "Kysely's compile": (_, key, value) => kysely.insertInto('rows').values({ key, value }).compile(),
  nothing: () => {},
  promise: async (db, key, value) => insert(db, key, value),
  text: () => 'INSERT INTO rows VALUES (1, 1)',
  'bad SQL': (db, key) => insert(db, key, null),
  transaction: (db, key, value) => [db.prepare('BEGIN'), insert(db, key, value), db.prepare('COMMIT')],
  'Drizzle elsewhere': (_, key, value) => drizzle(imported.DB).insert(rows).values({ key, value }),
};

const seen = { alerts: [], isMended: false };

function apply(event, { db, key, emit, stale }) {
  const form = forms[(!seen.isMended && event.by) || 'statement'];
  const own = form(db, key, stale ? -event.n : (event.value ?? event.n));
  return event.emit ? [own, emit(...event.emit)] : own;
}

const reset = (key, { db }) => db.prepare('DELETE FROM rows WHERE key = ?').bind(key);
const counted = { key: (event) => event.id, seq: (event) => event.n, apply };
const timed = { key: (event) => event.id, orderBy: (event) => event.at, apply };

const ordered = createInorder({
  bindings: { db: imported.INORDER_DATABASES?.split(',') ?? 'APP_DB' },
  retryDelays: [],
  gapTimeout: '200ms',
  onAlert: (alert) => void seen.alerts.push(alert),
  streams: {
    orders: stream({ queue: 'orders', ...counted, reset }),
    live: stream({ queue: 'live', ...counted, startAfter: async (key) => (key.startsWith('old') ? 40 : undefined) }),
    timed: stream({ queue: 'timed', ...timed, reorderWindow: imported.WINDOW ?? '300ms' }),
    lenient: stream({ queue: 'lenient', ...timed, reorderWindow: 0, onStale: 'deliver' }),
    followUps: stream({ apply }),
    // Whatever happens to its keys lasts for as long as a test does.
    slow: stream({
      queue: 'slow',
      key: counted.key,
      seq: counted.seq,
      gapTimeout: '1h',
      retryDelays: ['1h'],
      turnTimeout: '1h',
      handle: ({ messages: [{ body }] }) => (body.fails ? Promise.reject(new Error('no')) : scheduler.wait(3_600_000)),
    }),
    built: stream({
      handle: ({ key, messages: [{ body }] }, { db, emit }) => ({
        statements: [forms[body.by](db, key, 1), emit('followUps', `${key} next`, { n: 2 })],
      }),
    }),
  },
});

export class InorderDispatcher extends ordered.InorderDispatcher {}
export class InorderRunner extends ordered.InorderRunner {}

const actions = {
  alerts: () => seen.alerts,
  mend: (_, isMended) => Object.assign(seen, { isMended }),
  append: (env, name, key, event, by) =>
    ordered.streams[name].append(env, key, event, { statements: by ? [forms[by](env.APP_DB, `${key} own`, 1)] : [] }),
  database: (env, name, key) => ordered.streams[name].database(env, key),
  client: (env, method, ...args) => ordered.client(env)[method](...args),
  deliver: (env, ...args) => deliver(ordered, env, ...args),
  settled: (env) => settled(ordered, env, { timeoutMs: 30_000 }),
};

export default ordered.wrap(
  {
    async fetch(request, env) {
      const [action, ...args] = await request.json();
      try {
        return Response.json({ value: await actions[action](env, ...args) });
      } catch (error) {
        return Response.json({ error: { ...error, name: error.name, message: error.message } });
      }
    },
  },
  { path: '/ops/inorder' },
);
