// `inorder/worker` on workerd: no easy mistake, and no awkward value, leaves the user's tables wrong in silence.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { numbered, until } from '../support/util.mjs';
import { startApp } from './start.mjs';

const app = await startApp({}, 'careless.mjs');
after(() => app.stop());

const FUNCTION = '=function';

/** Waits until a conversation has applied or failed all that it has. */
const ended = (id, on = app) =>
  until(async () => {
    const conversation = await on.do('client', 'conversation', id);
    return ['idle', 'failed'].includes(conversation.state) && conversation;
  });

describe('createInorder', () => {
  const inStream = (options) => ({ streams: { orders: options } });
  const atTop = (options) => ({ streams: {}, ...options });

  for (const [options, message] of [
    [atTop({ gapTimout: '1s' }), /`gapTimout` is not an option/],
    [atTop({ prefix: 'a' }), /`prefix` is not an option at the top level/],
    [atTop({ bindings: { bd: 'DB' } }), /`bindings` has `db` and `queue`, and no `bd`/],
    [atTop({ onAlert: 'https://chat.example' }), /`onAlert` must be a function/],
    [inStream({ gapTimout: '1s' }), /"orders": gapTimout is not a setting/],
    [inStream({ hanlde: FUNCTION }), /"orders": `hanlde` takes no function.*handle/],
    [inStream({ Queue: 'a' }), /`Queue` is not an option/],
    [inStream({ apiToken: 'a' }), /apiToken is not a setting of a stream/],
    [{}, /`streams` must be an object/],
    [{ streams: { orders: FUNCTION } }, /"orders".* must be an object/],
    [{ streams: { 'a b': {} } }, /`streams` must be .* letters, digits/],
    [atTop({ gapTimeout: 30 }), /gapTimeout must be a duration/],
    [atTop({ storageLimit: 'lots' }), /storageLimit must be a size/],
    [atTop({ apiToken: { secret: 1 } }), /`apiToken` must be/],
    [atTop({ bindings: { db: [] } }), /`bindings.db` must be the name/],
    [atTop({ bindings: { db: ['DB', 'DB'] } }), /`bindings.db` must be .* different ones/],
    [inStream({ onGap: 'wait' }), /^createInorder: In the stream "orders": onGap must be/],
    [inStream({ concurrency: '=NaN' }), /`concurrency` must be/],
    [inStream({ queue: 'a,b' }), /`queue` must be/],
    [inStream({ key: 'orderId' }), /`key` must be a function/],
    [inStream({ seq: FUNCTION }), /seq and orderBy need key/],
    [inStream({ key: FUNCTION, keyPath: '/id' }), /from functions or from paths, not both/],
    [inStream({ key: FUNCTION, seq: FUNCTION, orderBy: FUNCTION }), /orderBy takes the place of seq/],
    [inStream({ apply: FUNCTION, handle: FUNCTION }), /only one of apply and handle/],
    [inStream({ apply: FUNCTION, turnQuiet: '1s' }), /turnQuiet is for turns/],
    [inStream({ handle: FUNCTION, pull: true }), /only one of handle and pull/],
    [inStream({ handle: FUNCTION, handlerUrl: 'https://shop.example' }), /only one of handle and handlerUrl/],
    [inStream({ fetchMissing: FUNCTION, gapSource: 'SOURCE' }), /only one of fetchMissing and gapSource/],
    [{ streams: { a: { prefix: 'x' }, b: { prefix: 'xy' } } }, /"a" and "b" have prefixes that overlap/],
    [{ bindings: { db: ['A', 'B'] }, ...inStream({ handle: FUNCTION, concurrency: 1 }) }, /concurrency.* at least 2/],
  ]) {
    test(`throws: ${message.source}`, () => assert.rejects(app.do('create', options), { name: 'TypeError', message }));
  }

  test('leaves to run time what `env` may supply', async () => {
    await app.do('create', inStream({ handlerUrl: 'https://shop.example', gapSource: 'SOURCE' }));
    await app.do('create', { bindings: { db: numbered('DB_', 40) }, ...inStream({ handle: FUNCTION, lease: null }) });
  });
});

describe('a statement', () => {
  const NAMES_BOTH = /prepared on APP_DB_1, but .* APP_DB\./;

  for (const by of ['env', 'session', 'import', 'start', 'rebound']) {
    test(`that is reached by ${by} runs only on the binding that prepared it`, async () => {
      await app.do('append', 'writes', `right ${by}`, { by, on: 'APP_DB' }, { by, on: 'APP_DB' });
      await app.do('append', 'writes', `wrong ${by}`, { by, on: 'APP_DB_1' });
      await ended(`writes:right ${by}`);
      assert.match((await ended(`writes:wrong ${by}`)).turn?.lastError, NAMES_BOTH);
      const refusal = { code: 'statement_failed', message: NAMES_BOTH };
      await assert.rejects(app.do('append', 'writes', `refused ${by}`, {}, { by, on: 'APP_DB_1' }), refusal);
      await assert.rejects(app.do('client', 'conversation', `writes:refused ${by}`), { code: 'not_found' });

      const keys = [`right ${by}`, `right ${by} own`, `wrong ${by}`, `refused ${by} own`];
      assert.deepEqual(await Promise.all(keys.map((key) => app.rows(key))), [[1], [1], [], []]);
      assert.deepEqual(await app.rows(`wrong ${by}`, 'APP_DB_1'), []);
    });
  }

  test("with several databases, must be prepared on its key's, which is `db`", async (t) => {
    const spread = await startApp({ INORDER_DATABASES: 'APP_DB,APP_DB_1' }, 'careless.mjs');
    t.after(() => spread.stop());
    const homes = new Set();
    for (const key of numbered('k', 6)) {
      const home = await spread.do('database', 'writes', key);
      homes.add(home);
      const elsewhere = { by: 'env', on: home === 'APP_DB' ? 'APP_DB_1' : 'APP_DB' };
      const message = new RegExp(`prepared on ${elsewhere.on}, but .* ${home}\\.`);
      await assert.rejects(spread.do('append', 'writes', key, {}, elsewhere), { message });
      await spread.do('append', 'writes', key, {});
      await ended(`writes:${key}`, spread);
      await spread.do('append', 'writes', key, elsewhere);
      assert.match((await ended(`writes:${key}`, spread)).turn.lastError, message);
      assert.deepEqual(await spread.rows(key, home), [1]);
    }
    assert.equal(homes.size, 2);
  });
});

describe('what `handle` returns', () => {
  const outcomeOf = async (kind) => {
    await app.do('append', 'returns', kind, {});
    return ended(`returns:${kind}`);
  };

  for (const kind of ['Response', 'Error', 'Map', 'Date', 'empty list', 'false', 'statement']) {
    test(`fails the attempt: ${kind}`, async () =>
      assert.match((await outcomeOf(kind)).turn?.lastError, /must return \{ statements, reply \}/));
  }

  test('fails the attempt: a reply that JSON would empty', async () =>
    assert.match((await outcomeOf('Response as the reply')).turn?.lastError, /`reply` holds .* Response/));

  for (const kind of ['null', 'empty object', 'instance']) {
    test(`is a success: ${kind}`, async () => assert.equal((await outcomeOf(kind)).appliedSeq, 1));
  }
});

describe('a number', () => {
  const EXACT = 'bigint 9007199254740993';
  const send = (body) =>
    app.events.queue('amounts', [{ id: crypto.randomUUID(), timestamp: new Date(), attempts: 1, body }]);
  const rowsOf = async (key) => (await ended(`amounts:${key}`)) && app.rows(key);

  for (const [text, seen] of [
    ['9007199254740991', 'number 9007199254740991'],
    ['9007199254740993', EXACT],
    ['-1700000000123456001', 'bigint -1700000000123456001'],
    ['1700000000123456000', 'number 1700000000123456000'],
    ['0.10000000000000001', 'number 0.1'],
    ['1e300', 'number 1e+300'],
    ['"9007199254740993"', 'string 9007199254740993'],
  ]) {
    test(`in JSON text arrives exactly: ${text}`, async () => {
      await send(`{"id":${JSON.stringify(`text ${text}`)},"n":1,"amount":${text}}`);
      assert.deepEqual(await rowsOf(`text ${text}`), [seen]);
    });
  }

  for (const [kind, seen] of [
    ['bigint', EXACT],
    ['large float', `number ${2 ** 60}`],
  ]) {
    test(`that is a ${kind} stays one, by queue, append and fetchMissing, and in replies and history`, async () => {
      await app.do('deliver', [{ id: kind, n: 1, amount: `=${kind}` }]);
      await app.do('append', 'amounts', kind, { id: kind, n: 2, amount: `=${kind}` });
      assert.deepEqual(await app.do('reply', 'amounts', kind, 2), {
        status: 'done',
        earlier: [seen, seen],
      });
      await send({ id: kind, n: 4, amount: 4 });
      assert.deepEqual(await rowsOf(kind), [seen, seen, seen, 'number 4']);
    });
  }

  test('beyond 2^53 in JSON text is an exact key', async () => {
    for (const id of ['9007199254740995', '9007199254740993']) {
      await send(`{"id":${id},"n":1,"amount":${id}}`);
      assert.deepEqual(await rowsOf(id), [`bigint ${id}`]);
    }
  });

  test('beyond 2^53 reaches the table with all its digits', async () => {
    await send('{"id":"careless","n":1,"isCareless":true,"amount":9007199254740993}');
    assert.deepEqual(await rowsOf('careless'), ['9007199254740993']);
  });

  for (const [kind, value] of [
    ['invalid Date', new Date(Number.NaN)],
    ['NaN', Number.NaN],
    ['Set', new Set([1])],
  ]) {
    test(`or any other value that JSON would lose is refused by its field: ${kind}`, async () => {
      const id = `lossy ${kind}`;
      const message = /`at`/;
      await send({ id, n: 1, lines: [{ at: value }] });
      const { items } = await app.do('client', 'request', 'GET', `/v1/rejects?conversationId=amounts:${id}`);
      assert.match(items[0]?.message, message);
      const event = { id, n: 1, lines: [{ at: `=${kind}` }] };
      await assert.rejects(app.do('append', 'amounts', id, event), { code: 'invalid_field', message });
    });
  }

  test('or a date that `fetchMissing` cannot give exactly leaves the gap', async () => {
    await send({ id: 'invalid Date', n: 2, amount: 2 });
    await until(async () => (await app.do('client', 'conversation', 'amounts:invalid Date')).state === 'gap');
    assert.equal((await app.do('client', 'conversation', 'amounts:invalid Date')).missingCount, 1);
  });
});
