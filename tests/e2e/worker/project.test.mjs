// A team's existing Worker takes up inorder with npm alone: install, init, migrate, run, test, deploy.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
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
  const { dependencies: _, devDependencies, ...manifest } = JSON.parse(fs.readFileSync(file('package.json'), 'utf8'));
  // That script builds the package in a checkout.
  delete manifest.scripts.postinstall;
  fs.writeFileSync(file('package.json'), JSON.stringify(manifest));
  const shell = (script) => run('sh', ['-ec', script], { cwd, env });
  await shell(`npm install ${tarball}`);
  lend(cwd, ...Object.keys(devDependencies));
  return { cwd, file, shell };
}

test('from install to ordered events in under two minutes, then through SIGKILLs', async (t) => {
  const began = Date.now();
  const { cwd, file, shell } = await installExample();
  fs.copyFileSync(path.join(import.meta.dirname, 'wrangler.before-init.jsonc'), file('wrangler.jsonc'));
  // A turn that a kill cuts short waits for its lease.
  fs.writeFileSync(file('.dev.vars'), 'INORDER_LEASE=2s\n');
  await shell('npx inorder init --db SHOP_DB --queue order-events');
  await shell('npx wrangler d1 migrations apply SHOP_DB --local');
  let dev = await wranglerDev(t, 'npx wrangler dev', { cwd, env });

  const call = async (method, route, body) => {
    const response = await fetch(`http://${dev.host}${route}`, { method, body: JSON.stringify(body) });
    assert.ok(response.ok, `${route}: ${await response.clone().text()}`);
    return response;
  };
  const read = async (id) => (await call('GET', `/orders/${id}`)).json();
  const orders = range(1, 10).map((n) => `o-${n}`);
  for (const id of orders) await call('PUT', `/orders/${id}`, { email: 'ada@example.com' });
  await until(async () => (await read('o-1')).status === 'placed');
  const seconds = (Date.now() - began) / 1000;
  t.diagnostic(`The first event was applied ${seconds} s after the install began.`);
  assert.ok(seconds < 120);

  const status = (version) => ({ 1: 'placed', 39: 'shipped' })[version] ?? `step ${version}`;
  const history = range(1, 40).map((version) => ({ version, status: status(version) }));
  // The local queue lives in memory, so after each kill the warehouse sends everything again, and ten versions more.
  for (const round of range(1, 4)) {
    const events = orders.flatMap((orderId) => history.slice(1, 10 * round).map((event) => ({ orderId, ...event })));
    const { arrivals } = disorder(events, { seed: round, duplicate: 0.3 });
    while (arrivals.length > 0) await call('POST', '/warehouse', arrivals.splice(0, 100));
    if (round === 4) break;
    await until(async () => (await read('o-1')).history.length > 10 * (round - 1) + 1, { timeoutMs: 90_000 });
    await dev.kill();
    dev = await wranglerDev(t, 'npx wrangler dev', { cwd, env });
  }
  for (const id of orders) {
    const order = await until(
      async () => {
        const order = await read(id);
        return order.status === status(40) && order.emailed && order;
      },
      { timeoutMs: 90_000 },
    );
    assert.deepEqual(order.history, history);
  }
});

test("the example's own tests pass, and init finds nothing to add to its configuration", async () => {
  const { file, shell } = await installExample();
  const before = fs.readFileSync(file('wrangler.jsonc'), 'utf8');
  assert.match(await shell('npm test'), /Tests +\d+ passed/);
  assert.equal(fs.readFileSync(file('wrangler.jsonc'), 'utf8'), before);
});

test('a dry run of the deploy passes, in under 1 MB gzipped, and names a missing export', async (t) => {
  const { file, shell } = await installExample();
  await shell('npx wrangler deploy --dry-run --outdir out');
  const uploaded = fs.globSync('out/*.{js,wasm}', { cwd: file('.') });
  const bytes = uploaded.reduce((sum, name) => sum + gzipSync(fs.readFileSync(file(name))).length, 0);
  t.diagnostic(`${uploaded.length} modules, ${bytes} bytes gzipped`);
  assert.ok(uploaded.length === 2 && bytes < 1_000_000);

  const source = fs.readFileSync(file('src/index.ts'), 'utf8');
  fs.writeFileSync(file('src/index.ts'), source.replace(', InorderRunner }', ' }'));
  await assert.rejects(shell('npx wrangler deploy --dry-run'), /not exported.*InorderRunner/s);
});
