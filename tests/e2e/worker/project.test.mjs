// A team's existing Worker takes up inorder with npm alone: install, init, migrate, run, test, deploy.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { disorder } from '../../../package/src/testing/index.ts';
import { which } from '../../../scripts/lib/shell.mjs';
import { ROOT, run, SHELL_ENV } from '../client/support.mjs';
import { wranglerDev } from '../rust/wrangler.mjs';
import { range, until } from '../support/util.mjs';
import { lend, pack, scratchDir } from './package.mjs';

const tarball = await pack();

// These programs are all that is on the PATH, so there is no Rust.
const bin = scratchDir();
fs.symlinkSync(process.execPath, path.join(bin, 'node'));
for (const name of ['npm', 'npx', 'sh']) fs.symlinkSync(which(name), path.join(bin, name));
const env = {
  ...SHELL_ENV,
  PATH: bin,
  WRANGLER_SEND_METRICS: 'false',
  CLOUDFLARE_CF_FETCH_ENABLED: 'false',
  XDG_CONFIG_HOME: scratchDir(),
  NO_COLOR: '1',
};

/** The order example, outside the checkout, with the tarball installed. */
async function installExample() {
  const cwd = scratchDir();
  const filter = (source) =>
    !/(node_modules|\.wrangler|package-lock\.json|tsconfig\.json|inorder[^/]*\.sql)$/.test(source);
  fs.cpSync(path.join(ROOT, 'examples/orders'), cwd, { recursive: true, filter });
  const file = (name) => path.join(cwd, name);
  const { dependencies, devDependencies, ...manifest } = JSON.parse(fs.readFileSync(file('package.json'), 'utf8'));
  // That script builds the package in a checkout.
  delete manifest.scripts.postinstall;
  fs.writeFileSync(file('package.json'), JSON.stringify(manifest));
  const shell = (script) => run('sh', ['-ec', script], { cwd, env });
  await shell(`npm install ${tarball}`);
  lend(cwd, ...Object.keys({ ...dependencies, ...devDependencies }).filter((name) => name !== 'inorder'));
  return { cwd, file, shell };
}

test('from install to ordered events, through SIGKILLs and a rebuild from the terminal', async (t) => {
  const { cwd, file, shell } = await installExample();
  fs.copyFileSync(path.join(import.meta.dirname, 'wrangler.before-init.jsonc'), file('wrangler.jsonc'));
  // A turn that a kill cuts short waits for its lease.
  fs.writeFileSync(file('.dev.vars'), 'INORDER_LEASE=2s\nINORDER_API_TOKEN=dev\nPAYMENT_TIME=2s\n');
  await shell('npx inorder init --db SHOP_DB --queue order-events');
  await shell('npx wrangler d1 migrations apply SHOP_DB --local');
  let dev = await wranglerDev(t, 'npx wrangler dev', { cwd, env });

  const inorder = (command, rest = '') => shell(`npx inorder ${command} ${dev.host}/inorder --token dev ${rest}`);
  const read = async (id) => (await fetch(`http://${dev.host}/orders/${id}`)).json();
  const becomes = (id, holds) =>
    until(async () => holds(await read(id)), { timeoutMs: 90_000, what: `${id}: ${holds}` });
  async function send(events) {
    const response = await fetch(`http://${dev.host}/events`, { method: 'POST', body: JSON.stringify(events) });
    assert.equal(response.status, 202, await response.text());
  }

  await send([{ orderId: 'unpaid', version: 1, status: 'placed' }]);
  await becomes('unpaid', ({ status }) => status === 'placed');
  const orders = range(1, 10).map((n) => `o-${n}`);
  const history = range(1, 40).map((version) => ({ 1: 'placed', 39: 'shipped' })[version] ?? `step ${version}`);
  // The local queue lives in memory, so after each kill the warehouse sends everything again, and ten versions more.
  for (const round of range(1, 4)) {
    const eventsOf = (orderId) =>
      history.slice(0, 10 * round).map((status, i) => ({ orderId, version: i + 1, status }));
    const { arrivals } = disorder(orders.flatMap(eventsOf), { seed: round, duplicate: 0.3 });
    const rebuilt = round === 4 && inorder('rebuild', 'projection');
    while (arrivals.length > 0) await send(arrivals.splice(0, round === 4 ? 10 : 100));
    if (rebuilt) assert.match(await rebuilt, /Done\. Keys rebuilt: 11\./);
    if (rebuilt) break;
    await becomes('o-1', (order) => order.history?.length > 10 * (round - 1));
    await dev.kill();
    dev = await wranglerDev(t, 'npx wrangler dev', { cwd, env });
  }
  for (const id of orders) {
    await becomes(id, ({ status, emailed }) => status === history.at(-1) && emailed);
    assert.deepEqual((await read(id)).history, history);
  }
  await becomes('unpaid', ({ expired }) => expired);
  assert.match(await inorder('status'), /projection +active.*Nothing needs a person/s);
  assert.match(await inorder('doctor'), /^ok +queues +Each consumer/m);
});

test("the example's own tests pass, and init finds nothing to add to its configuration", async () => {
  const { file, shell } = await installExample();
  const before = fs.readFileSync(file('wrangler.jsonc'), 'utf8');
  assert.match(await shell('npm test'), /Tests +\d+ passed/);
  assert.equal(fs.readFileSync(file('wrangler.jsonc'), 'utf8'), before);
});

test('a dry run of the deploy passes, and names a missing export', async () => {
  const { file, shell } = await installExample();
  await shell('npx wrangler deploy --dry-run --outdir out');
  assert.equal(fs.globSync('out/*.{js,wasm}', { cwd: file('.') }).length, 2);

  const source = fs.readFileSync(file('src/index.ts'), 'utf8');
  fs.writeFileSync(file('src/index.ts'), source.replace('export class InorderRunner', 'class InorderRunner'));
  await assert.rejects(shell('npx wrangler deploy --dry-run'), /not exported.*InorderRunner/s);
});
