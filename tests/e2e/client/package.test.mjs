// A new project outside the checkout installs the packed client, and runs the code in its docs.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, test } from 'node:test';
import { checkPackage, createPackageFromTarballData } from '@arethetypeswrong/core';
import { publint } from 'publint';
import { codeBlocks } from '../support/docs.mjs';
import { SIGNING_SECRET, startInorder, TOKENS } from '../support/index.mjs';
import { readMigrations } from '../support/project.mjs';
import { bundle, copyCheckout, ROOT, run, SHELL_ENV, workerFrom } from './support.mjs';

const checkout = copyCheckout();
after(() => fs.rmSync(path.dirname(checkout), { recursive: true }));
const project = path.join(checkout, '../project');
const inProject = (name) => path.join(project, name);
fs.mkdirSync(project);
fs.writeFileSync(inProject('package.json'), '{ "type": "module" }');
for (const commands of codeBlocks('docs/client.md', 'sh')) {
  await run('sh', ['-ec', commands], { cwd: project, env: { ...SHELL_ENV, INORDER_CHECKOUT: checkout } });
}
fs.rmSync(checkout, { recursive: true });

// Each sample's first line names its file.
const blocks = ['docs/client.md', 'package/README.md'].flatMap((page) => codeBlocks(page, 'ts'));
const samples = new Map(blocks.map((code) => [code.match(/^\/\/ (\S+\.ts)\n/)[1], code]));
for (const [name, code] of samples) fs.writeFileSync(inProject(name), code);
const isWorker = (name) => name.endsWith('-worker.ts');

/** Starts an inorder that pushes its turns to a sample Worker. */
async function startWith(t, sample, bindings) {
  const app = await workerFrom('app', inProject(sample), bindings);
  const inorder = await startInorder({
    delivery: 'pull',
    workers: [app],
    overrides: { serviceBindings: { HANDLER: 'app' } },
  });
  t.after(() => inorder.stop());
  return inorder;
}

test('the package brings its few dependencies, its licences, and no source', () => {
  const listed = (dir) => fs.readdirSync(inProject(dir)).filter((name) => !name.startsWith('.'));
  assert.deepEqual(listed('node_modules'), ['@decimalturn', 'diff', 'inorder', 'jsonc-parser', 'standardwebhooks']);
  const expected = ['LICENSE-APACHE', 'LICENSE-MIT', 'README.md', 'dist', 'migrations', 'package.json'];
  assert.deepEqual(listed('node_modules/inorder'), expected);
});

test('publint and are-the-types-wrong find nothing, and no script runs at install', async () => {
  const tarball = new Uint8Array(fs.readFileSync(inProject(fs.globSync('*.tgz', { cwd: project })[0])));
  const { messages, pkg } = await publint({ pack: { tarball: tarball.buffer }, strict: true });
  assert.deepEqual(
    messages.filter(({ type }) => type !== 'suggestion'),
    [],
  );
  assert.deepEqual(Object.keys(pkg.scripts), ['prepack']);

  const { problems } = await checkPackage(createPackageFromTarballData(tarball));
  // The package is ES modules only, as attw's profile `esm-only` allows.
  assert.deepEqual(
    problems.filter(({ kind }) => kind !== 'CJSResolvesToESM'),
    [],
  );
});

test('only inorder/worker loads the Wasm', async () => {
  const bundles = (entry) => {
    fs.writeFileSync(inProject('entry.js'), `export * from '${entry}';`);
    return bundle(inProject('entry.js'), { external: ['cloudflare:*'] });
  };
  for (const entry of ['inorder', 'inorder/d1', 'inorder/testing']) await bundles(entry);
  await assert.rejects(bundles('inorder/worker'), /\.wasm/);
});

test("the samples pass the type checker, with Node's types or with the Workers' own", async () => {
  const misuse =
    "import { Inorder } from 'inorder';\n// @ts-expect-error\nnew Inorder<string>({ url: '/' }).append({ conversationId: 'c', body: 1 });";
  fs.writeFileSync(inProject('misuse.ts'), misuse);
  fs.copyFileSync(path.join(import.meta.dirname, '../worker/misuse.ts'), inProject('misuse-worker.ts'));
  const names = [...samples.keys(), 'misuse-worker.ts'];
  for (const [types, files] of [
    ['@types/node', [...names.filter((name) => !isWorker(name)), 'misuse.ts']],
    ['@cloudflare/workers-types', names.filter(isWorker)],
  ]) {
    const compilerOptions = {
      strict: true,
      noEmit: true,
      module: 'nodenext',
      lib: ['es2023'],
      allowImportingTsExtensions: true,
      types: [],
    };
    const globals = fs.realpathSync(path.join(ROOT, 'node_modules', types, 'index.d.ts'));
    const config = { compilerOptions, files: [...files, globals] };
    fs.writeFileSync(inProject('tsconfig.json'), JSON.stringify(config));
    await run(path.join(ROOT, 'node_modules/.bin/tsc'), [], { cwd: project, env: SHELL_ENV });
  }
});

test('the programs print what the docs say', async (t) => {
  const inorder = await startInorder({ delivery: 'pull' });
  t.after(() => inorder.stop());
  const env = { INORDER_URL: inorder.url, INORDER_TOKEN: TOKENS.admin };
  for (const [name, code] of samples) {
    if (isWorker(name)) continue;
    const output = await run(process.execPath, [name], { cwd: project, env });
    assert.equal(output, code.match(/^\/\/ Prints: (.*\n)/m)?.[1] ?? '', name);
  }
});

test('the chat Worker appends and replies', async (t) => {
  const inorder = await startWith(t, 'chat-worker.ts', {
    serviceBindings: { INORDER: 'inorder' },
    bindings: { INORDER_TOKEN: TOKENS.producer, SIGNING_SECRET },
  });
  assert.equal((await inorder.apiOf('app').act('/say', 'hi')).seq, 1);
  await inorder.reaches('lobby', { appliedSeq: 1 });
  assert.equal((await inorder.api.list('/v1/conversations/lobby/turns'))[0].reply, 'Got 1');
});

test('the tasks Worker applies each event once, in order, and refuses a replay', async (t) => {
  const inorder = await startWith(t, 'tasks-worker.ts', {
    // The harness's second database, which `inorder.producer.sql` reaches.
    d1Databases: { DB: 'producer' },
    queueProducers: { QUEUE: { queueName: 'inorder' } },
    bindings: { SIGNING_SECRET },
  });
  fs.writeFileSync(inProject('migrations/0002_tasks.sql'), codeBlocks('docs/client.md', 'sql')[0]);
  for (const statement of readMigrations(inProject('migrations'))) await inorder.producer.sql(statement);

  const titles = ['draft', 'review', 'done'];
  for (const title of titles) await inorder.apiOf('app').act('/tasks', { id: 'task', title });
  await inorder.reaches('task', { appliedSeq: 3 });
  await inorder.api.act('/v1/conversations/task/replay', { fromSeq: 1, toSeq: 3 });
  await inorder.reaches('task', { state: 'failed' });
  const last = (await inorder.api.list('/v1/conversations/task/turns')).at(-1);
  assert.deepEqual([last.replay, last.status], [true, 'failed']);
  assert.match(last.lastError, /not applied.*replays/);
  assert.deepEqual(
    (await inorder.producer.sql('SELECT title FROM activity')).map(({ title }) => title),
    titles,
  );
});

test("an install from git, which reads the checkout's own manifest, gets what the tarball has", () => {
  const read = (file) => fs.readFileSync(path.join(ROOT, file), 'utf8');
  const root = JSON.parse(read('package.json').replaceAll('package/dist', 'dist'));
  const packed = JSON.parse(read('package/package.json'));
  for (const field of ['name', 'version', 'exports', 'bin', 'dependencies']) {
    assert.deepEqual(root[field], packed[field], field);
  }
});
