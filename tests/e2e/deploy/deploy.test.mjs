// `npm run deploy`: its steps against a stand-in for Wrangler, and the real Wrangler as far as a dry run.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { mock, test } from 'node:test';
import { unstable_readConfig } from 'wrangler';
import { pick } from '../support/index.mjs';
import { ROOT } from '../support/project.mjs';
import { standInFor } from './account.mjs';
import { checkoutInsideApp, SECOND_DATABASE } from './checkout.mjs';

const { checkout } = checkoutInsideApp();
const { deploy } = await import(path.join(checkout, 'scripts/lib/deploy.ts'));

const CONFIG = ' --config=wrangler.toml';
const PROVISIONED = { queues: ['inorder', 'inorder-dlq'], databases: ['inorder'] };

function runScript(args, env, cwd = checkout) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, {
    cwd,
    encoding: 'utf8',
    env: { ...process.env, CLOUDFLARE_ENV: undefined, FORCE_COLOR: '0', ...env },
  });
  return { status, output: stdout + stderr };
}

/** Gives what was printed, with the error if the deploy failed, and the calls to Wrangler. */
async function deployToStandIn(account, flags = [], env = {}) {
  const wrangler = standInFor(account);
  const log = mock.method(console, 'log', () => {});
  const failure = await deploy(wrangler, flags, env).catch((error) => error);
  const output = log.mock.calls.map((call) => `${call.arguments[0]}\n`).join('') + (failure?.message ?? '');
  log.mock.restore();
  for (const call of wrangler.calls) assert.ok(call.includes(CONFIG), `${call} could act on another project's Worker`);
  const calls = wrangler.calls.map((call) => call.replace(CONFIG, ''));
  return { status: failure ? 1 : 0, output, calls, changes: calls.filter((call) => /create|apply|^deploy/.test(call)) };
}

/** Until the test ends. */
function addToConfig(t, text) {
  const file = path.join(checkout, 'wrangler.toml');
  const original = fs.readFileSync(file, 'utf8');
  t.after(() => fs.writeFileSync(file, original));
  fs.appendFileSync(file, text);
  return file;
}

test('a first deploy creates both queues and the database, and migrates before it uploads', async () => {
  const { status, output, changes } = await deployToStandIn({});
  assert.equal(status, 0, output);
  assert.deepEqual(changes, [
    'queues create inorder --env=',
    'queues create inorder-dlq --env=',
    'd1 create inorder --env=',
    'd1 migrations apply DB --remote --force --env=',
    'deploy --env=',
  ]);
  for (const name of ['API_TOKEN', 'SIGNING_SECRET', 'HANDLER_URL']) {
    assert.match(output, new RegExp(`npx wrangler secret put ${name}${CONFIG}$`, 'm'));
  }
  assert.match(output, /npm run doctor -- URL\n$/);
});

for (const [setting, flag] of [
  ['OBJECT_LOCATION = "weur"', '--location=weur'],
  ['OBJECT_LOCATION = "apac-ne"', '--location=apac'],
  ['OBJECT_JURISDICTION = "eu"', '--jurisdiction=eu'],
]) {
  test(`with ${setting}, a new database is made in the same place`, async (t) => {
    addToConfig(t, `\n[vars]\n${setting}\n`);
    assert.ok((await deployToStandIn({})).changes.includes(`d1 create inorder ${flag} --env=`));
  });
}

test('a later deploy creates nothing, and asks for no secret that is set', async () => {
  const { output, changes } = await deployToStandIn({ ...PROVISIONED, secrets: ['API_TOKEN', 'SIGNING_SECRET'] });
  assert.deepEqual(changes, ['d1 migrations apply DB --remote --force --env=', 'deploy --env=']);
  assert.match(output, /Every secret that it needs is set/);
});

test('a webhook without a signing secret is pointed out', async () => {
  const { output } = await deployToStandIn({ ...PROVISIONED, secrets: ['API_TOKEN', 'HANDLER_URL'] });
  assert.match(output, /HANDLER_URL gets no turns/);
  assert.deepEqual(output.match(/secret put \w+/g), ['secret put SIGNING_SECRET']);
});

test('the producer Worker gets a database of its own and shares the queue', async () => {
  const { output, changes } = await deployToStandIn(PROVISIONED, ['--env', 'producer']);
  assert.deepEqual(changes, [
    'd1 create inorder-producer --env=producer',
    'd1 migrations apply DB --remote --force --env=producer',
    'deploy --env=producer',
  ]);
  assert.deepEqual(output.match(/secret put .*/g), [
    `secret put API_TOKEN${CONFIG} --env producer`,
    `secret put SIGNING_SECRET${CONFIG} --env producer`,
  ]);
});

test('what is printed for the producer Worker makes it the source of lost messages, and is then not printed again', async (t) => {
  const deployProducer = async () => (await deployToStandIn(PROVISIONED, ['--env', 'producer'])).output;
  const [, toPaste] = /add this to wrangler\.toml:\n(.*?)Then deploy/s.exec(await deployProducer());
  const file = addToConfig(t, toPaste);
  assert.deepEqual(
    { ...unstable_readConfig({ config: file }, { hideWarnings: true }).services[0] },
    { binding: 'GAP_SOURCE', service: 'inorder-producer' },
  );
  assert.doesNotMatch(await deployProducer(), /GAP_SOURCE/);
  assert.match((await deployToStandIn(PROVISIONED)).output, /no lost message is fetched back/);
});

test('staging shares no queue and no database with production, and has the same settings', async () => {
  assert.deepEqual((await deployToStandIn(PROVISIONED, ['--env', 'staging'])).changes, [
    'queues create inorder-staging --env=staging',
    'queues create inorder-staging-dlq --env=staging',
    'd1 create inorder-staging --env=staging',
    'd1 migrations apply DB --remote --force --env=staging',
    'deploy --env=staging',
  ]);
  const settingsOf = (env) => {
    const config = unstable_readConfig({ config: path.join(ROOT, 'wrangler.toml'), env });
    return JSON.stringify(pick(config, 'queues', 'durable_objects', 'migrations', 'triggers', 'compatibility_flags'));
  };
  assert.equal(settingsOf('staging').replaceAll('-staging', ''), settingsOf(''));
});

test('each listed database is created and migrated, and one that is not bound stops the deploy', async (t) => {
  const file = addToConfig(t, '[vars]\nINORDER_DATABASES = "DB, DB_1"\n');
  const refused = await deployToStandIn(PROVISIONED);
  assert.deepEqual([refused.status, refused.calls], [1, []]);
  assert.match(refused.output, /INORDER_DATABASES lists DB_1/);
  fs.appendFileSync(file, SECOND_DATABASE);
  assert.deepEqual((await deployToStandIn(PROVISIONED)).changes, [
    'd1 migrations apply DB --remote --force --env=',
    'd1 create inorder-1 --env=',
    'd1 migrations apply DB_1 --remote --force --env=',
    'deploy --env=',
  ]);
});

test('a failed migration stops the upload', async () => {
  const { status, calls } = await deployToStandIn({ ...PROVISIONED, failing: 'd1 migrations' });
  assert.equal(status, 1);
  assert.match(calls.at(-1), /^d1 migrations apply/);
});

for (const [failing, message] of [
  ['whoami', /wrangler login/],
  ['queues info', /Cannot look up queue inorder/],
  ['d1 list', /d1 list.* failed/],
]) {
  test(`when \`wrangler ${failing}\` fails, nothing is changed`, async () => {
    const { status, output, changes } = await deployToStandIn({ queues: PROVISIONED.queues, failing });
    assert.equal(status, 1);
    assert.match(output, message);
    assert.deepEqual(changes, []);
  });
}

test('a mistyped environment or flag is refused before Wrangler is called', async () => {
  for (const [flags, env, message] of [
    [['--env=prod'], {}, /no environment "prod"\. It has: producer/],
    [['--dryrun'], {}, /Unknown option '--dryrun'/],
    [[], { npm_config_env: 'producer' }, /npm run deploy -- --env/],
  ]) {
    const { status, output, calls } = await deployToStandIn({}, flags, env);
    assert.equal(status, 1);
    assert.match(output, message);
    assert.deepEqual(calls, []);
  }
});

test('a dry run makes one call, also when npm took the flag for its own', async () => {
  assert.deepEqual((await deployToStandIn({}, ['--dry-run'])).calls, ['deploy --dry-run --env=']);

  // `npm run deploy --dry-run`, without the `--`, passes it only in the environment.
  const { calls } = await deployToStandIn({}, [], { npm_config_dry_run: 'true' });
  assert.deepEqual(calls, ['deploy --dry-run --env=']);
});

test('the command hears what Wrangler writes to stderr, and fails in one line on a refusal or a bad flag', () => {
  const bin = path.join(checkout, 'stand-in');
  fs.mkdirSync(bin);
  const script = `#!/bin/sh
case "$*" in
  *whoami*) ;;
  *"queues info"*) echo 'That queue does not exist.' >&2; exit 1 ;;
  *) echo "Refused: $*" >&2; exit 1 ;;
esac`;
  fs.writeFileSync(path.join(bin, 'wrangler'), script, { mode: 0o755 });

  for (const [flags, message] of [
    [[], /Refused: .*queues create inorder .*\n+error: .* failed\.\n$/],
    [['--dryrun'], /^\nerror: Unknown option '--dryrun'.*\n$/],
  ]) {
    const { status, output } = runScript(['scripts/deploy.ts', ...flags], { PATH: bin });
    assert.match(output, message);
    assert.equal(status, 1);
  }
});

test('the real Wrangler accepts a dry run', () => {
  const { status, output } = runScript(['scripts/run.mjs', 'deploy', '--dry-run'], {}, ROOT);
  assert.equal(status, 0, output);
  assert.match(output, /env\.QUEUE \(inorder\)/);
  assert.match(output, /env\.DB \(inorder\)/);
});

test("inside a user's project, the real Wrangler takes inorder's producer Worker and not theirs", () => {
  const PATH = [path.join(ROOT, 'node_modules/.bin'), process.env.PATH].join(path.delimiter);
  const { status, output } = runScript(['scripts/deploy.ts', '--dry-run', '--env=producer'], { PATH });
  assert.equal(status, 0, output);
  assert.match(output, /env\.QUEUE \(inorder\)/);
  assert.match(output, /env\.DB \(inorder-producer\)/);
});
