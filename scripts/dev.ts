// npm run dev [-- FLAGS]: `wrangler dev` on a fresh build and a migrated database, with the settings in .dev.vars.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { parseArgs } from 'node:util';
import { ensureLocalToken, migrateLocalDatabase } from './lib/local.ts';
import { main } from './lib/shell.mjs';
import { buildWorker } from './lib/worker.ts';

/** The flags of `wrangler dev` that decide which database it opens. */
const DATABASE_FLAGS = { env: { type: 'string', short: 'e' }, 'persist-to': { type: 'string' } } as const;

await main(async () => {
  const { values } = parseArgs({ strict: false, options: DATABASE_FLAGS });
  await buildWorker({ quick: true });
  ensureLocalToken();
  await migrateLocalDatabase(
    Object.keys(DATABASE_FLAGS).flatMap((flag) => (values[flag] ? [`--${flag}=${values[flag]}`] : [])),
  );

  const flags = [...('ip' in values ? [] : ['--ip', '127.0.0.1']), ...process.argv.slice(2)];
  const wrangler = spawn('wrangler', ['dev', ...flags], { stdio: 'inherit' });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => wrangler.kill('SIGINT'));
  await once(wrangler, 'exit');
  process.exitCode = wrangler.exitCode ?? 0;
});
