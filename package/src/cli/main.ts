#!/usr/bin/env node
// The `inorder` command.
import { parseArgs } from 'node:util';
import { InorderError } from '../errors.ts';
import { findTarget, rebuild, retry, skip } from './actions.ts';
import { connect, printable, type Report, remedyFor } from './connection.ts';
import { doctor } from './doctor.ts';
import { Failure } from './failure.ts';
import { init } from './init.ts';
import { status } from './status.ts';

const USAGE = `Usage:
  inorder init [--db BINDING]... [--queue NAME]... [--env NAME] [--config FILE]
      Adds what inorder needs to this project's Wrangler configuration and migrations.
      --db     The D1 binding that inorder's tables go in. The default is DB, or the only one.
               To spread keys over several databases, give each, in order. Any after the first is
               added if it is missing.
      --queue  A queue of yours whose events a stream reads. Give it once for each.

  inorder doctor URL [--env NAME] [--config FILE]
      Checks a running installation, and the consumers in this project's configuration.
  inorder status URL
      Shows each stream, and what is blocked. Exits with 1 while anything needs a person.
  inorder retry URL [STREAM [KEY]]
      Runs failed events again.
  inorder skip URL STREAM KEY
      Gives up the missing or failed events that block a key. Pass --all to skip for every key.
  inorder rebuild URL STREAM [KEY]
      Resets what a stream has written, applies its events again, and waits until that is done.

  These take --json, and --token TOKEN, which is the installation's API_TOKEN. The URL and the token
  can also come from $INORDER_URL and $INORDER_TOKEN.`;

const CONFIG_FLAGS = { env: { type: 'string', short: 'e' }, config: { type: 'string', short: 'c' } } as const;
const CALL_FLAGS = {
  url: { type: 'string' },
  token: { type: 'string' },
  json: { type: 'boolean' },
  stream: { type: 'string' },
  key: { type: 'string' },
  all: { type: 'boolean' },
} as const;

/** Gives false if the command has told the user of something left to mend. */
async function run([command = '', ...args]: string[]): Promise<boolean> {
  if (command === 'help' || [command, ...args].some((arg) => arg === '--help' || arg === '-h')) {
    console.log(USAGE);
    return true;
  }
  if (command === 'init') return runInit(args);
  if (['doctor', 'status', 'retry', 'skip', 'rebuild'].includes(command)) return runCall(command, args);
  throw new Failure(`${command ? `There is no command "${command}".` : 'Give a command.'}\n\n${USAGE}`);
}

function runInit(args: string[]): boolean {
  const many = { type: 'string', multiple: true } as const;
  const { values } = parseArgs({ args, options: { ...CONFIG_FLAGS, db: many, queue: many } });
  const { db = [], queue = [], env = process.env.CLOUDFLARE_ENV, ...rest } = values;
  const databases = [...new Set(db.flatMap((list) => list.split(',')))];
  return init({ ...rest, env, databases, queues: [...new Set(queue)] });
}

async function runCall(command: string, args: string[]): Promise<boolean> {
  const options = { ...CONFIG_FLAGS, ...CALL_FLAGS };
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  const { INORDER_URL, INORDER_TOKEN, INORDER_API_TOKEN, CLOUDFLARE_ENV } = process.env;
  const isUrlFirst = !values.url && (!INORDER_URL || /^https?:\/\//i.test(positionals[0] ?? ''));
  const url = isUrlFirst ? positionals.shift() : (values.url ?? INORDER_URL);
  const words = [values.stream ?? [], positionals, values.key ?? []].flat();
  const takesTarget = command !== 'doctor' && command !== 'status';
  if (!url || (words.length > 0 && !takesTarget)) {
    throw new Failure(`Give ${command} one URL, that of the installation.\n\n${USAGE}`);
  }

  const inorder = connect(url, values.token || INORDER_TOKEN || INORDER_API_TOKEN);
  const target = await findTarget(inorder, words);
  let report: Report;
  if (command === 'doctor')
    report = await doctor(inorder, { config: values.config, env: values.env ?? CLOUDFLARE_ENV });
  else if (command === 'status') report = await status(inorder);
  else if (command === 'retry') report = await retry(inorder, target);
  else if (command === 'skip') report = await skip(inorder, target, values.all ?? false);
  else report = await rebuild(inorder, target, values.json ? () => {} : console.log);
  console.log(values.json ? JSON.stringify(report.data, null, 2) : report.lines.join('\n'));
  return report.isFine;
}

try {
  if (!(await run(process.argv.slice(2)))) process.exitCode = 1;
} catch (error) {
  // Node's own errors have a code, and a message that names the flag or the file.
  if (!(error instanceof Failure || (error instanceof Error && 'code' in error))) throw error;
  const isRefusal = error instanceof InorderError;
  console.error(`error: ${isRefusal ? printable(`${error.message} ${remedyFor(error) ?? ''}`) : error.message}`);
  process.exitCode = 1;
}
