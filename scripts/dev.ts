// npm run dev [-- FLAGS]: `wrangler dev` on a fresh build and a migrated database, with the settings in .dev.vars.
// With `--beside FILE`, it serves the Worker of that configuration, and runs inorder behind it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { writeBesideConfig } from './lib/beside.ts';
import { CONFIG_FLAG } from './lib/config.ts';
import { ensureLocalToken, migrateLocalDatabases } from './lib/local.ts';
import { Failure, main, ROOT } from './lib/shell.mjs';
import { buildWorker } from './lib/worker.ts';

/** This script's own flag, and those of `wrangler dev` that decide which database it opens. */
const OPTIONS = {
  beside: { type: 'string' },
  config: { type: 'string', short: 'c' },
  env: { type: 'string', short: 'e' },
  'persist-to': { type: 'string' },
} as const;

await main(async () => {
  const args = process.argv.slice(2);
  const { values, tokens } = parseArgs({ args, strict: false, options: OPTIONS, tokens: true });
  const beside = tokens.find((token) => token.kind === 'option' && token.name === 'beside');
  if (beside?.kind === 'option') args.splice(beside.index, beside.inlineValue ? 1 : 2);
  const app = beside && findApp(values.beside);

  await buildWorker({ quick: true });
  ensureLocalToken();
  const ours = app ? `--config=${writeBesideConfig()}` : CONFIG_FLAG;
  // One `wrangler dev` keeps every Worker's state in the first one's folder, so that is the one to migrate.
  const state = values['persist-to'] ?? (app && path.join(path.dirname(app), '.wrangler/state'));
  const env = String(values.env ?? process.env.CLOUDFLARE_ENV ?? '');
  await migrateLocalDatabases(env, [ours, ...(state ? [`--persist-to=${state}`] : [])]);

  const configs = app ? [`--config=${app}`, ours] : values.config ? [] : [ours];
  const flags = [...configs, ...('ip' in values ? [] : ['--ip', '127.0.0.1']), ...args];
  const wrangler = spawn('wrangler', ['dev', ...flags], { cwd: ROOT, stdio: 'inherit' });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => wrangler.kill('SIGINT'));
  await once(wrangler, 'exit');
  process.exitCode = wrangler.exitCode ?? 0;
});

/** npm runs a script in the project's root, and names the folder where it was typed in INIT_CWD. */
function findApp(given: unknown): string {
  const file = path.resolve(process.env.INIT_CWD ?? '.', String(given));
  if (fs.statSync(file, { throwIfNoEntry: false })?.isFile()) return file;
  throw new Failure(
    `--beside takes your Worker's Wrangler configuration, such as ../wrangler.jsonc. ${file} is not a file.`,
  );
}
