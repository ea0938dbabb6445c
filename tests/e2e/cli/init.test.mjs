// `inorder init` on projects as people have them. Wrangler itself reads the results.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { CRON } from '../../../package/src/wiring.ts';
import { ROOT, require } from '../support/project.mjs';
import { installCommand, scratch } from './command.mjs';

const { unstable_readConfig } = require('wrangler');
const command = installCommand();
const SHIPPED = fs.readdirSync(command.migrations).sort();

function project(files, { run } = command) {
  const cwd = fs.mkdtempSync(path.join(scratch, 'project-'));
  const at = (name) => path.join(cwd, name);
  for (const [name, content] of Object.entries({ 'package.json': '{}', ...files })) {
    fs.mkdirSync(path.dirname(at(name)), { recursive: true });
    fs.writeFileSync(at(name), content);
  }
  const config = at(Object.keys(files)[0]);
  const list = (folder = '.') => fs.readdirSync(at(folder), { recursive: true }).sort();
  const tryInit = (...args) => run(['init', ...args], { cwd });
  return {
    at,
    list,
    tryInit,
    async init(...args) {
      const { status, output } = await tryInit(...args);
      assert.equal(status, 0, output);
      return output;
    },
    text: () => fs.readFileSync(config, 'utf8'),
    read: (env) => unstable_readConfig({ config, env }, { hideWarnings: true }),
    snapshot: () => list().map((name) => [name, fs.statSync(at(name)).isFile() && fs.readFileSync(at(name), 'hex')]),
  };
}

const json = (config) => ({
  'wrangler.json': JSON.stringify({ name: 'shop', compatibility_date: '2026-12-01', ...config }),
});
const consumersOf = (config) =>
  config.queues.consumers.map(({ queue, dead_letter_queue }) => [queue, dead_letter_queue]);

const JSONC = `// The shop.
{
\t"name": "shop", // do not rename
\t"compatibility_date": "2025-03-01",
\t"compatibility_flags": ["nodejs_compat"],
\t/* Nightly, with "quotes", a comma, and a } */
\t"triggers": { "crons": ["0 3 * * *"] },
\t"d1_databases": [{ "binding": "SHOP_DB", "database_name": "shop", "migrations_dir": "db" }],
\t"durable_objects": { "bindings": [{ "name": "CART", "class_name": "Cart" }] },
\t"migrations": [
\t\t{ "tag": "v1", "new_sqlite_classes": ["Cart"] }, // the carts
\t],
\t"queues": {
\t\t"producers": [{ "binding": "QUEUE", "queue": "emails" }],
\t\t"consumers": [
\t\t\t{ "queue": "emails" },
\t\t\t{ "queue": "order-events", "max_batch_size": 5 } // the orders
\t\t]
\t},
\t"env": { "staging": { "d1_databases": [{ "binding": "SHOP_DB", "database_name": "test", "migrations_dir": "db" }] } } // last
}
`;

const TOML = `# The shop.
name = "shop" # do not rename
compatibility_date = "2025-03-01"
compatibility_flags = ["nodejs_compat"]

# Nightly
[triggers]
crons = [
  "0 3 * * *", # the report
]

[[d1_databases]]
binding = "SHOP_DB"
database_name = "shop"
migrations_dir = "db"

[[durable_objects.bindings]]
name = "CART"
class_name = "Cart"

[[migrations]]
tag = "v1"
new_sqlite_classes = ["Cart"] # the carts

[[queues.producers]]
binding = "QUEUE"
queue = "emails"

[[queues.consumers]]
queue = "emails"

[[queues.consumers]]
queue = "order-events"
max_batch_size = 5 # the orders

# Staging
[[env.staging.d1_databases]]
binding = "SHOP_DB"
database_name = "test"
migrations_dir = "db"
# last`;

const INLINE_TOML = `name = "shop" # do not rename
compatibility_date = "2025-03-01"
compatibility_flags = ["nodejs_compat"]
triggers.crons = ["0 3 * * *"]
d1_databases = [{ binding = "SHOP_DB", database_name = "shop", migrations_dir = "db" }]
durable_objects = { bindings = [{ name = "CART", class_name = "Cart" }] }
migrations = [
  { tag = "v1", new_sqlite_classes = ["Cart"] }, # the carts
]

[queues]
producers = [{ binding = "QUEUE", queue = "emails" }]
consumers = [{ queue = "emails" }, { queue = "order-events", max_batch_size = 5 }]

[env.staging]
d1_databases = [{ binding = "SHOP_DB", database_name = "test", migrations_dir = "db" }]
`;

const fromWindows = (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;

for (const [kind, name, text] of [
  ['JSONC', 'wrangler.jsonc', JSONC],
  ['JSONC from Windows', 'wrangler.jsonc', fromWindows(JSONC)],
  ['TOML', 'wrangler.toml', TOML],
  ['TOML from Windows', 'wrangler.toml', fromWindows(TOML)],
  ['TOML with inline tables', 'wrangler.toml', INLINE_TOML],
]) {
  test(`${kind}: it adds what is missing, keeps the rest, and changes nothing the second time`, async () => {
    const shop = project({ [name]: text, 'db/0007_orders.sql': 'SELECT 1;' });
    const output = await shop.init('--queue', 'order-events');
    const config = shop.read();
    assert.deepEqual(config.triggers.crons, ['0 3 * * *', CRON]);
    assert.deepEqual(config.compatibility_flags, [
      'nodejs_compat',
      'durable_object_io_tasks_prevent_eviction',
      'enable_request_signal',
      'global_fetch_strictly_public',
    ]);
    assert.deepEqual(
      config.queues.producers.map(({ binding, queue }) => `${binding} ${queue}`),
      ['QUEUE emails', 'INORDER_QUEUE shop-inorder'],
    );
    assert.deepEqual(consumersOf(config), [
      ['emails', undefined],
      ['order-events', 'order-events-inorder-dlq'],
      ['shop-inorder', 'shop-inorder-dlq'],
      ['shop-inorder-dlq', undefined],
      ['order-events-inorder-dlq', undefined],
    ]);
    const [emails, orders] = config.queues.consumers;
    assert.deepEqual([Object.keys(emails), orders.max_batch_size, orders.max_batch_timeout], [['queue'], 5, 0]);
    assert.deepEqual(
      config.durable_objects.bindings.map(({ name }) => name),
      ['CART', 'INORDER_DISPATCHER', 'INORDER_RUNNER'],
    );
    assert.deepEqual(
      config.migrations.map((step) => `${step.new_sqlite_classes}`),
      ['Cart', 'InorderDispatcher,InorderRunner'],
    );
    assert.deepEqual([shop.list('db').length, shop.list('db')[1]], [1 + SHIPPED.length, '0008_inorder.sql']);

    for (const comment of text.match(/(\/\/|\/\*|#) [^\r\n]*/g)) assert.ok(shop.text().includes(comment), comment);
    assert.match(shop.text(), /"Cart"\].*the carts/);
    assert.doesNotMatch(shop.text(), /# Staging\s+[^\s[]/);
    assert.equal(/^\uFEFF/.test(shop.text()) && !/[^\r]\n/.test(shop.text()), kind.includes('Windows'));
    for (const shown of [/^\+.*INORDER_RUNNER/m, /Added db.0008_inorder\.sql/, /db: 'SHOP_DB'/, /--env staging/])
      assert.match(output, shown);
    assert.deepEqual(output.match(/(?<=queues create ).*/g), [
      'shop-inorder',
      'shop-inorder-dlq',
      'order-events-inorder-dlq',
    ]);

    const before = shop.snapshot();
    assert.match(await shop.init('--queue', 'order-events'), /^Nothing to change/);
    assert.deepEqual(shop.snapshot(), before);
  });
}

for (const [name, text] of [
  ['wrangler.jsonc', JSONC],
  ['wrangler.toml', TOML],
  ['wrangler.toml', INLINE_TOML],
]) {
  test(`${name}: an environment gets its own queues, keeps what it inherited, and leaves the top level alone`, async () => {
    const shop = project({ [name]: text });
    const top = shop.read();
    assert.match(await shop.init('--env', 'staging'), /apply SHOP_DB --local --config \S+ --env staging/);
    assert.deepEqual(shop.read(), top);
    const staging = shop.read('staging');
    assert.deepEqual(consumersOf(staging)[0], ['shop-staging-inorder', 'shop-staging-inorder-dlq']);
    assert.deepEqual(staging.triggers.crons, ['0 3 * * *', CRON]);
    assert.deepEqual(
      staging.migrations.map(({ tag }) => tag),
      ['v1', 'inorder-v1'],
    );
    assert.equal(staging.compatibility_flags[0], 'nodejs_compat');
    assert.match(await shop.init('--env', 'staging'), /^Nothing to change/);
  });
}

for (const files of [json(), { 'wrangler.toml': 'name = "shop"\ncompatibility_date = "2026-12-01"' }]) {
  test(`a bare ${Object.keys(files)} gets a database, and the standalone Worker's settings`, async () => {
    const shop = project(files);
    assert.match(await shop.init(), /wrangler d1 create shop$/m);
    const [config, standalone] = [
      shop.read(),
      unstable_readConfig({ config: path.join(ROOT, 'wrangler.toml'), env: '' }),
    ];
    const settingsOf = ({ queues, compatibility_flags, durable_objects, d1_databases }) => [
      queues.consumers.map(({ queue: _, dead_letter_queue: __, ...settings }) => settings),
      [
        queues.producers[0].binding,
        d1_databases[0].binding,
        compatibility_flags,
        structuredClone(durable_objects.bindings),
      ],
    ];
    assert.deepEqual(settingsOf(config), settingsOf(standalone));
  });
}

test('after an upgrade it adds only the new migrations, after those that the user has made since', async () => {
  const upgraded = installCommand();
  const shop = project({ ...json(), 'migrations/9_first.sql': '' }, upgraded);
  await shop.init();
  // A formatter has been over one copy, and another has been renamed.
  fs.appendFileSync(shop.at('migrations/10_inorder.sql'), '-- reviewed');
  fs.writeFileSync(path.join(upgraded.migrations, '0098_older.sql'), 'SELECT\n98;');
  fs.writeFileSync(shop.at('migrations/40_renamed.sql'), 'SELECT\r\n98;');
  fs.writeFileSync(path.join(upgraded.migrations, '0099_newer.sql'), 'SELECT 99;');
  const [text, files] = [shop.text(), shop.list('migrations')];
  await shop.init();
  assert.deepEqual(shop.list('migrations'), [...files, '41_inorder_newer.sql'].sort());
  assert.equal(shop.text(), text);
});

test("migrations follow an ORM's layout, and stay with the database that has them", async () => {
  const orm = { binding: 'ORDERS', migrations_dir: 'drizzle', migrations_pattern: 'drizzle/*/migration.sql' };
  const shop = project({
    ...json({ d1_databases: [{ binding: 'DB' }, orm] }),
    'drizzle/20260101120000_start/migration.sql': '',
  });
  await shop.init('--db', 'ORDERS');
  assert.ok(shop.list('drizzle').includes(path.join('20260101120001_inorder', 'migration.sql')));
  assert.match(await shop.init(), /^Nothing to change/);
});

test('further databases are added, and an upgrade reaches each of them', async () => {
  const upgraded = installCommand();
  const d1_databases = [
    { binding: 'DB', migrations_dir: 'db' },
    { binding: 'DB_1', migrations_dir: 'other' },
    { binding: 'LOGS' },
  ];
  const shop = project(json({ d1_databases }), upgraded);
  const output = await shop.init('--db', 'DB', '--db', 'DB_1,DB_2');
  assert.deepEqual(shop.read().d1_databases.slice(3), [
    { binding: 'DB_2', database_name: 'shop-db-2', migrations_dir: 'db' },
  ]);
  assert.deepEqual(output.match(/(?<=d1 create ).*/g), ['shop-db-2']);
  assert.match(output, /db: \['DB', 'DB_1', 'DB_2'\]/);

  fs.writeFileSync(path.join(upgraded.migrations, '0099_newer.sql'), 'SELECT 99;');
  assert.deepEqual((await shop.init()).match(/\w+(?= --remote)/g), ['DB', 'DB_1', 'DB_2']);
  for (const folder of ['db', 'other']) assert.equal(shop.list(folder).length, SHIPPED.length + 1);
  assert.equal(fs.existsSync(shop.at('migrations')), false);
});

test('classes are declared in `exports` where the Worker uses that', async () => {
  const shop = project(
    json({ exports: { Cart: { type: 'durable-object', storage: 'sqlite' } }, env: { staging: {} } }),
  );
  for (const env of ['staging', '']) {
    await shop.init(`--env=${env}`);
    const { exports, migrations } = shop.read(env);
    assert.deepEqual([Object.keys(exports), migrations], [['Cart', 'InorderDispatcher', 'InorderRunner'], []]);
  }
});

test("it leaves the user's own choices, but for those that could strand events, and says so", async () => {
  const consumer = { queue: 'shop', max_retries: 3, max_batch_timeout: 5, dead_letter_queue: 'mine' };
  const long = 'q'.repeat(52);
  const shop = project(
    json({ routes: ['shop.example/*'], triggers: { crons: ['* * * * *'] }, queues: { consumers: [consumer] } }),
  );
  const output = await shop.init('--queue', 'shop', '--queue', long);
  const config = shop.read();
  assert.deepEqual([config.compatibility_flags, config.triggers.crons], [[], ['* * * * *']]);
  assert.deepEqual(config.queues.consumers[0], {
    ...consumer,
    max_retries: 100,
    dead_letter_queue: 'shop-inorder-dlq',
    max_batch_size: 100,
    max_concurrency: 10,
  });
  assert.deepEqual(consumersOf(config).slice(1), [
    ['shop-own-inorder', 'shop-own-inorder-dlq'],
    ['shop-own-inorder-dlq', undefined],
    ['shop-inorder-dlq', undefined],
    [long, undefined],
  ]);
  for (const note of [
    /global_fetch_strictly_public/,
    /max_retries 100, raised from 3/,
    /max_batch_timeout to 0/,
    /in place of mine/,
    /too long/,
  ]) {
    assert.match(output, note);
  }
});

test('in TOML too, it raises the retries and keeps the comment beside them', async () => {
  const consumer = '[[queues.consumers]]\nqueue = "orders"\nmax_retries = 5 # ours\ndead_letter_queue = "failed"\n';
  const shop = project({ 'wrangler.toml': `name = "shop"\ncompatibility_date = "2026-12-01"\n\n${consumer}` });
  await shop.init('--queue', 'orders');
  assert.match(shop.text(), /max_retries = 100 # ours\ndead_letter_queue = "orders-inorder-dlq"/);
});

test("drizzle-kit's next migration is numbered after inorder's, whether or not it has made one before", async () => {
  const journal = JSON.stringify({ entries: [{ idx: 0, tag: '0000_start', when: 1 }] });
  const used = { 'migrations/0000_start.sql': '', 'migrations/meta/_journal.json': journal };
  for (const files of [used, { 'drizzle.config.ts': "export default { out: './migrations' };" }]) {
    const shop = project({ ...json(), ...files });
    await shop.init();
    const { idx, tag } = JSON.parse(fs.readFileSync(shop.at('migrations/meta/_journal.json'))).entries.at(-1);
    const last = shop.list('migrations').findLast((name) => name.endsWith('.sql'));
    assert.deepEqual([idx, `${tag}.sql`], [SHIPPED.length, last]);
  }
});

test('for cloudflare.config.ts, it adds the migrations and prints what to merge in', async () => {
  const shop = project({ 'cloudflare.config.ts': "export default { worker: { name: 'shop' } };" });
  const { status, output } = await shop.tryInit('--queue', 'orders');
  const { env, triggers } = new Function(`return ${/^\{.*^\}/ms.exec(output)}`)();
  assert.deepEqual([status, shop.list('migrations').length], [1, SHIPPED.length]);
  assert.deepEqual(env.INORDER_RUNNER, { type: 'durable-object', worker: 'shop', exportName: 'InorderRunner' });
  assert.equal(triggers.find(({ name }) => name === 'orders').maxRetries, 100);
});

test('it names a Wrangler that is too old', async () => {
  const shop = project({ ...json(), 'node_modules/wrangler/package.json': '{"version":"4.99.0"}' });
  assert.match(await shop.init(), /needs Wrangler 4\.\d+\.\d+ or later, and this is 4\.99\.0/);
});

test('where it cannot edit safely, it leaves the file and prints what to paste', async () => {
  const start = 'name = "shop"\ncompatibility_date = "2026-12-01"\n';
  const latin1 = Buffer.from(`${start}# Größe\n`, 'latin1');
  const shop = project({ 'wrangler.toml': latin1 });
  const { status, output } = await shop.tryInit();
  assert.equal(status, 1);
  assert.deepEqual(fs.readFileSync(shop.at('wrangler.toml')), latin1);
  fs.writeFileSync(shop.at('wrangler.toml'), start + /that it has:\n(.*?)\nAdded /s.exec(output)[1]);
  assert.equal(shop.read().queues.consumers.length, 2);
  assert.match(await shop.init(), /^Nothing to change/);
});

test("it edits the nearest configuration, and never another project's", async () => {
  const shop = project({
    ...json(),
    'api/wrangler.toml': 'name = "api"\n',
    'api/src/index.ts': '',
    'site/package.json': '{}',
  });
  const text = shop.text();
  assert.equal((await command.run(['init'], { cwd: shop.at('api/src') })).status, 0);
  assert.ok(shop.list('api').includes(path.join('migrations', '0001_inorder.sql')));
  assert.match((await command.run(['init'], { cwd: shop.at('site') })).output, /There is no wrangler\.json/);
  assert.equal(shop.text(), text);
});

const TWO = { d1_databases: [{ binding: 'A' }, { binding: 'B' }] };
for (const [files, args, message] of [
  [json(TWO), [], /several databases\. Pass --db A or --db B/],
  [json(TWO), ['--db', 'C'], /no D1 binding C/],
  [json(), ['--env', 'prod'], /no environment "prod"/],
  [json(), ['--queue', 'a,b'], /once for each/],
  [json(), ['--database', 'DB'], /Unknown option '--database'/],
  [json(), ['--config', 'absent.toml'], /absent\.toml/],
  [json({ queues: { producers: [{ binding: 'ORDERS', queue: 'orders' }] } }), ['--queue', 'ORDERS'], /--queue orders/],
  [json({ queues: { consumers: {} } }), [], /wrong type/],
  [
    json({ d1_databases: [{ binding: 'DB', migrations_dir: 'm', migrations_pattern: 'm/v*.sql' }] }),
    [],
    /Copy the files/,
  ],
  [{ 'wrangler.jsonc': '{\n"name": "shop"\n"main": "a"}' }, [], /CommaExpected on line 3/],
  [{ 'wrangler.toml': 'name = "shop"\nname = "again"' }, [], /cannot be read.*\(2, \d+\)/s],
  [{ 'wrangler.toml': Buffer.from('\uFEFFname = "shop"', 'utf16le') }, [], /Save it as UTF-8/],
]) {
  test(`a refusal names its cause and changes nothing: ${message.source}`, async () => {
    const shop = project(files);
    const before = shop.snapshot();
    const { status, output } = await shop.tryInit(...args);
    assert.match(output, message);
    assert.doesNotMatch(output, /^\s+at /m);
    assert.deepEqual([status, shop.snapshot()], [1, before]);
  });
}
