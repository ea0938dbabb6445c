// New projects outside the checkout follow the pages about `inorder/worker`, with the packed package.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { run, SHELL_ENV } from '../client/support.mjs';
import { wranglerDev } from '../rust/wrangler.mjs';
import { assertSession, codeBlocks } from '../support/docs.mjs';
import { lend, pack, scratchDir } from '../worker/package.mjs';

const START = 'docs/typescript.md';
const [INSTALL, SERVE] = codeBlocks(START, 'sh');

/** The plugin brings a Wrangler of its own, which is the oldest that inorder supports. */
const VITE = 'vite@8.4.5 @cloudflare/vite-plugin@1.72.0';

const env = {
  ...SHELL_ENV,
  INORDER_CHECKOUT: path.dirname(await pack()),
  WRANGLER_SEND_METRICS: 'false',
  CLOUDFLARE_CF_FETCH_ENABLED: 'false',
  XDG_CONFIG_HOME: scratchDir(),
  NO_COLOR: '1',
};
const shell = (script, cwd) => run('sh', ['-ec', script], { cwd, env });

/** Saves each block of the pages whose first line names a file. */
function saveFiles(cwd, ...pages) {
  for (const code of pages.flatMap((page) => codeBlocks(page))) {
    const name = code.match(/^(?:\/\/|--) (\S+\.\w+)\n/)?.[1];
    if (!name) continue;
    fs.mkdirSync(path.dirname(path.join(cwd, name)), { recursive: true });
    fs.writeFileSync(path.join(cwd, name), code);
  }
}

/** Gives the folder of a new project that has the files of these pages. */
async function makeProject(pages, install) {
  const cwd = scratchDir();
  fs.writeFileSync(path.join(cwd, 'package.json'), '{}');
  saveFiles(cwd, ...pages);
  await shell(install, cwd);
  lend(cwd, 'wrangler', 'typescript', 'vitest', '@cloudflare/vitest-plugin', '@cloudflare/workers-types');
  return cwd;
}

const started = await makeProject([START], INSTALL);
const [PREPARE, WRANGLER_DEV] = SERVE.split(/(?=npx wrangler dev)/);
await shell(PREPARE, started);

/** A copy of the start's project, with its database migrated and the files of `pages` laid over it. */
function goOnWith(...pages) {
  const cwd = scratchDir();
  fs.cpSync(started, cwd, { recursive: true, verbatimSymlinks: true });
  saveFiles(cwd, ...pages);
  return cwd;
}

function checkTypes(cwd, sources = 'src/index.ts', types = '@cloudflare/workers-types') {
  const flags = '--noEmit --strict --module preserve --allowImportingTsExtensions --lib es2023 --skipLibCheck';
  return shell(`node_modules/.bin/tsc ${flags} --types ${types} ${sources}`, cwd);
}

async function follow(t, page, cwd, serve) {
  await checkTypes(cwd);
  const { host } = await wranglerDev(t, serve, { cwd, env });
  await assertSession(codeBlocks(page, 'console').join(''), host);
}

test("the README's Worker installs, passes the type checker and bundles", async () => {
  const install = codeBlocks('README.md', 'sh').find((commands) => commands.includes('inorder init'));
  const cwd = await makeProject([START, 'README.md'], install);
  await checkTypes(cwd);
  await shell('npx wrangler deploy --dry-run && npx wrangler types', cwd);
  const flags = '--noEmit --strict --module preserve --lib es2023 --skipLibCheck false';
  await shell(`node_modules/.bin/tsc ${flags} worker-configuration.d.ts src/index.ts`, cwd);
});

test('the TypeScript start applies shuffled and doubled events once, in order', async (t) => {
  await follow(t, START, goOnWith(), WRANGLER_DEV);
});

test("the TypeScript start works under Cloudflare's Vite plugin", async (t) => {
  const cwd = await makeProject([START], `npm install --save-dev ${VITE}\n${INSTALL}`);
  const config = `import { cloudflare } from '@cloudflare/vite-plugin';
    export default { plugins: [cloudflare({ inspectorPort: false })] };`;
  fs.writeFileSync(path.join(cwd, 'vite.config.mjs'), config);
  await shell('npx vite build', cwd);
  await follow(t, START, cwd, SERVE.replace('npx wrangler dev', 'npx vite dev'));
});

test('the guide to `orderBy` breaks a tie', async (t) => {
  await follow(t, 'docs/order-by.md', goOnWith('docs/order-by.md'), WRANGLER_DEV);
});

test("the testing page's test has sound types, and passes", async () => {
  const types = '@cloudflare/workers-types,@cloudflare/vitest-plugin/types';
  const cwd = goOnWith('docs/testing.md');
  await checkTypes(cwd, 'test/orders.test.ts', types);
  assert.match(await shell(codeBlocks('docs/testing.md', 'sh')[0], cwd), /Tests +1 passed/);
});

test('the chat assistant answers a message and its correction together', async (t) => {
  const prompts = [];
  const model = http.createServer(async (request, response) => {
    prompts.push(await text(request));
    response.end(prompts.at(-1).split('\n').at(-1));
  });
  await once(model.listen(0, '127.0.0.1'), 'listening');
  t.after(() => model.close());

  const cwd = await makeProject([START, 'docs/chat.md'], INSTALL.replace(' --queue order-events', ''));
  fs.writeFileSync(path.join(cwd, '.dev.vars'), `MODEL_URL=http://127.0.0.1:${model.address().port}\n`);
  await follow(t, 'docs/chat.md', cwd, SERVE);
  assert.match(prompts.at(-1), /^User: Book the 9:00\n.*User: no, the 10:00$/s);
});
