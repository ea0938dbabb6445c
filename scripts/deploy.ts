// npm run deploy [-- --env NAME] [--dry-run]: creates what is missing, migrates, deploys, and says what is left.
import { spawnSync } from 'node:child_process';
import { deploy, type Wrangler } from './lib/deploy.ts';
import { Failure, main, ROOT, run } from './lib/shell.mjs';

const wrangler: Wrangler = {
  run: (args, options) => run('wrangler', args, options),
  ask(args) {
    const { status, stdout, stderr, error } = spawnSync('wrangler', args, { cwd: ROOT, encoding: 'utf8' });
    if (error) throw new Failure(`Cannot run wrangler: ${error.message}`);
    return { ok: status === 0, stdout, output: `${stdout}${stderr}`.trim() };
  },
};

await main(() => deploy(wrangler, process.argv.slice(2), process.env));
