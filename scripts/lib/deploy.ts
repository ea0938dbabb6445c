// The steps of a deploy: create what is missing, migrate, upload, and say what is left.
import { parseArgs } from 'node:util';
import type { Unstable_Config as Config } from 'wrangler';
import { CONFIG_FLAG, readConfig } from './config.ts';
import { gapSourceAdvice, secretsAdvice } from './secrets.ts';
import { Failure, step } from './shell.mjs';
import { buildWorker } from './worker.ts';

export interface Wrangler {
  /** Throws unless the command succeeds. With `quiet`, its output is shown only then. */
  run(args: string[], options?: { quiet: boolean }): Promise<unknown>;
  /** For a command that changes nothing. */
  ask(args: string[]): { ok: boolean; stdout: string; output: string };
}

export async function deploy(wrangler: Wrangler, args: string[], variables: NodeJS.ProcessEnv): Promise<void> {
  const { values } = parseArgs({ args, options: { env: { type: 'string' }, 'dry-run': { type: 'boolean' } } });
  // Without a `--` before them, npm keeps the flags for itself. That must not deploy what was not meant.
  const isDryRun = values['dry-run'] || variables.npm_config_dry_run === 'true';
  if (variables.npm_config_env) throw new Failure('Put `--` before the flags: npm run deploy -- --env producer');
  const env = values.env ?? variables.CLOUDFLARE_ENV ?? '';
  const config = readConfig(env);
  checkDatabaseList(config);
  // An empty name means the top-level Worker. Wrangler warns when it is not told.
  const target = [CONFIG_FLAG, `--env=${env}`];
  const queues = queuesOf(config);
  const databases = config.d1_databases;

  if (isDryRun) {
    await buildWorker();
    step(`Checking ${config.name}, without uploading it`);
    await wrangler.run(['deploy', '--dry-run', ...target]);
    console.log(`\nA real run would create these if they are missing, apply migrations, and deploy ${config.name}:`);
    for (const queue of queues) console.log(`  queue     ${queue}`);
    for (const database of databases) console.log(`  database  ${database.database_name}`);
    return;
  }

  // Before the build, which can take minutes.
  const login = wrangler.ask(['whoami', '--json', CONFIG_FLAG]);
  if (!login.ok) {
    throw new Failure(
      `${login.output}\nSign in to Cloudflare first: run \`npx wrangler login\`, or set CLOUDFLARE_API_TOKEN.`,
    );
  }
  await buildWorker();

  for (const queue of queues) await ensureQueue(wrangler, queue, target);
  for (const { binding, database_name, database_id } of databases) {
    if (!database_id) await ensureDatabase(wrangler, database_name, placeOf(config), target);
    // Before the upload, so that new code never meets an old schema. Without --force, a declined
    // prompt would count as success.
    step(`Migrating database ${database_name ?? binding}`);
    await wrangler.run(['d1', 'migrations', 'apply', binding, '--remote', '--force', ...target]);
  }
  step(`Deploying ${config.name}`);
  await wrangler.run(['deploy', ...target]);

  const secrets = listNames(wrangler, ['secret', 'list', '--format=json', ...target]);
  const advice = [
    secretsAdvice(config, secrets, env),
    config.vars.ROLE === 'producer' && gapSourceAdvice(config, readConfig('')),
    // Not `npx inorder`, which in this checkout would fetch whatever the registry has under that name.
    'Then check it with inorder doctor, at the URL that Wrangler printed:\n  INORDER_TOKEN=<its API_TOKEN> npm run doctor -- URL',
  ];
  console.log(`\n${advice.filter(Boolean).join('\n\n')}`);
}

/** Deployed, a list that names a database which is not there would stop the Worker. */
function checkDatabaseList({ vars, d1_databases }: Config): void {
  const listed = [vars.INORDER_DATABASES ?? []].flat().flatMap((names) => String(names).split(','));
  const bound = d1_databases.map(({ binding }: { binding: string }) => binding);
  const absent = listed.map((name) => name.trim()).find((name) => name && !bound.includes(name));
  if (absent) {
    throw new Failure(
      `INORDER_DATABASES lists ${absent}, but wrangler.toml has no [[d1_databases]] with that binding.`,
    );
  }
}

/** Wrangler would create a producer's queue by itself, but not one that is only consumed. */
function queuesOf({ queues: { producers = [], consumers = [] } }: Config): string[] {
  const names = [
    ...[...producers, ...consumers].map(({ queue }) => queue),
    ...consumers.map((c) => c.dead_letter_queue),
  ];
  return [...new Set(names)].filter((name) => name !== undefined);
}

async function ensureQueue(wrangler: Wrangler, name: string, target: string[]): Promise<void> {
  const info = wrangler.ask(['queues', 'info', name, ...target]);
  if (info.ok) return;
  if (!info.output.includes('does not exist')) throw new Failure(`Cannot look up queue ${name}.\n${info.output}`);
  step(`Creating queue ${name}`);
  await wrangler.run(['queues', 'create', name, ...target], { quiet: true });
}

/** Flags that put a new database where the objects will be. D1 has fewer locations, so some get the nearest. */
function placeOf({ vars }: Config): string[] {
  const setting = (name: string): string => `${vars[name] ?? ''}`.trim().toLowerCase();
  const [jurisdiction, location] = [setting('OBJECT_JURISDICTION'), setting('OBJECT_LOCATION')];
  const nearest: Record<string, string> = {
    sam: 'enam',
    afr: 'weur',
    me: 'eeur',
    'apac-ne': 'apac',
    'apac-se': 'apac',
  };
  // D1 ignores a location where there is a jurisdiction.
  if (jurisdiction) return [`--jurisdiction=${jurisdiction}`];
  return location ? [`--location=${nearest[location] ?? location}`] : [];
}

async function ensureDatabase(
  wrangler: Wrangler,
  name: string | undefined,
  place: string[],
  target: string[],
): Promise<void> {
  if (!name) throw new Failure('Each database in wrangler.toml needs a database_name or a database_id.');
  if (listNames(wrangler, ['d1', 'list', '--json', ...target]).includes(name)) return;
  step(`Creating database ${name}`);
  // Quiet, because Wrangler goes on to advise an edit to wrangler.toml that is not needed: it finds the database by name.
  await wrangler.run(['d1', 'create', name, ...place, ...target], { quiet: true });
}

function listNames(wrangler: Wrangler, args: string[]): string[] {
  const { ok, stdout, output } = wrangler.ask(args);
  if (!ok) throw new Failure(`\`wrangler ${args.join(' ')}\` failed.\n${output}`);
  // Wrangler may print a notice, about a proxy for one, ahead of the JSON.
  const items: { name: string }[] = JSON.parse(stdout.slice(stdout.search(/^\[/m)));
  return items.map(({ name }) => name);
}
