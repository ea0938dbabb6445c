#!/usr/bin/env node
// The `inorder` command.
import { parseArgs } from 'node:util';
import { doctor } from './doctor.ts';
import { Failure } from './failure.ts';
import { init } from './init.ts';

const USAGE = `Usage:
  inorder init [--db BINDING]... [--queue NAME]... [--env NAME] [--config FILE]
      Adds what inorder needs to this project's Wrangler configuration and migrations.
      --db     The D1 binding that inorder's tables go in. The default is DB, or the only one.
               To spread conversations over several databases, give each, in order. Any after the first is
               added if it is missing.
      --queue  A queue of yours whose events a stream reads. Give it once for each.

  inorder doctor URL [--token TOKEN]
      Checks a running installation. The token is its API_TOKEN; the default is $INORDER_TOKEN.`;

/** Gives false if the command has told the user of something left to mend. */
async function run([command, ...args]: string[]): Promise<boolean> {
  if (command === 'help' || [command, ...args].some((arg) => arg === '--help' || arg === '-h')) {
    console.log(USAGE);
    return true;
  }
  if (command === 'init') {
    const options = {
      db: { type: 'string', multiple: true },
      queue: { type: 'string', multiple: true },
      env: { type: 'string', short: 'e' },
      config: { type: 'string', short: 'c' },
    } as const;
    const { db = [], queue = [], env = process.env.CLOUDFLARE_ENV, ...rest } = parseArgs({ args, options }).values;
    return init({
      ...rest,
      env,
      databases: [...new Set(db.flatMap((list) => list.split(',')))],
      queues: [...new Set(queue)],
    });
  }
  if (command === 'doctor') {
    const { values, positionals } = parseArgs({ args, options: { token: { type: 'string' } }, allowPositionals: true });
    const [url, extra] = positionals;
    if (!url || extra) throw new Failure(`Give doctor one URL, that of the installation.\n\n${USAGE}`);
    return doctor(url, values.token || process.env.INORDER_TOKEN || process.env.INORDER_API_TOKEN);
  }
  throw new Failure(`${command ? `There is no command "${command}".` : 'Give a command.'}\n\n${USAGE}`);
}

try {
  if (!(await run(process.argv.slice(2)))) process.exitCode = 1;
} catch (error) {
  // Node's own errors have a code, and a message that names the flag or the file.
  if (!(error instanceof Failure || (error instanceof Error && 'code' in error))) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
