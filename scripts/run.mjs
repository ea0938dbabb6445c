// The way into every npm script: `node scripts/run.mjs NAME` runs scripts/NAME.ts.
// It starts on Node 20 with no packages, so it and its imports are plain JavaScript.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import path from 'node:path';
import { ensureNode, ensurePackages } from './lib/bootstrap.mjs';
import { withLock } from './lib/lock.mjs';
import { inProject, main, ROOT } from './lib/shell.mjs';

const OFFLINE_WRANGLER = { WRANGLER_SEND_METRICS: 'false', CLOUDFLARE_CF_FETCH_ENABLED: 'false' };

await main(async () => {
  const [name, ...args] = process.argv.slice(2);
  const node = await withLock('bootstrap', async () => {
    const node = await ensureNode();
    process.env.PATH = [path.dirname(node), inProject('node_modules/.bin'), process.env.PATH].join(path.delimiter);
    await ensurePackages();
    return node;
  });

  const script = spawn(node, [inProject('scripts', `${name}.ts`), ...args], {
    cwd: ROOT,
    env: { ...OFFLINE_WRANGLER, ...process.env },
    stdio: 'inherit',
  });
  // Outlive the script, so that the prompt returns only once it has cleaned up.
  for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP'])) {
    process.on(signal, () => script.kill(signal));
  }
  await once(script, 'exit');
  process.exitCode = script.signalCode ? 128 + constants.signals[script.signalCode] : (script.exitCode ?? 1);
});
