// `inorder init`: adds what is missing to a project, shows it, and says what is left to do.
import fs from 'node:fs';
import path from 'node:path';
import { createPatch, FILE_HEADERS_ONLY } from 'diff';
import { nest, type Table, withAdditions } from './additions.ts';
import { ConfigFile, findConfig } from './config-file.ts';
import { Failure } from './failure.ts';
import { folderOf, hasAnyMigration, newMigrations } from './migrations.ts';
import { Plan, type Wishes } from './plan.ts';

/** Gives false if the configuration is left for the user to edit. */
export function init(options: Wishes & { config?: string }): boolean {
  const file = options.config ?? findConfig(process.cwd());
  const project = path.dirname(file);
  const configFile = new ConfigFile(file);
  // All is decided before anything is written, so that a refusal changes nothing.
  const plan = planFor(file, configFile.config, options);
  const byFolder = new Map(plan.databases.map((database) => [path.resolve(folderOf(project, database)), database]));
  const migrations = [...byFolder.values()].flatMap((database) => newMigrations(project, database));

  const isSaved = plan.additions.length === 0 || saveOrShow(file, configFile, plan);
  for (const migration of migrations) {
    fs.mkdirSync(path.dirname(migration.file), { recursive: true });
    fs.writeFileSync(migration.file, migration.sql, { flag: 'wx' });
    console.log(`Added ${migration.file}`);
  }
  const hasChanged = plan.additions.length + migrations.length > 0;
  if (!hasChanged) console.log(`Nothing to change: ${file} and the migrations have all that inorder needs.`);
  for (const note of plan.notes) console.log(`\nNote: ${note}`);
  if (hasChanged) console.log(nextSteps(plan, file, options));
  return isSaved;
}

function planFor(file: string, config: Table, wishes: Wishes): Plan {
  try {
    return new Plan(config, wishes, (database) => hasAnyMigration(folderOf(path.dirname(file), database)));
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new Failure(
      `A setting in ${file} has the wrong type (${error.message}). \`npx wrangler deploy --dry-run\` will name it.`,
    );
  }
}

function saveOrShow(file: string, configFile: ConfigFile, { additions, scope }: Plan): boolean {
  let text: string;
  try {
    text = configFile.save(additions);
  } catch (error) {
    const whole = withAdditions(configFile.config, additions);
    const worker = scope.reduce((parent, key) => parent[key] as Table, whole);
    const parts = Object.fromEntries(
      additions.map(({ path }) => [path[scope.length], worker[`${path[scope.length]}`]]),
    );
    console.log(`${file} was not changed: ${(error as Error).message}. Paste these, in place of any that it has:\n`);
    console.log(configFile.format.stringify(nest(scope, parts) as Table));
    return false;
  }
  console.log(createPatch(file, configFile.text, text, '', '', { context: 1, headerOptions: FILE_HEADERS_ONLY }));
  return true;
}

function nextSteps({ additions, databases, newDatabases, newQueues }: Plan, file: string, wishes: Wishes): string {
  const flags = `--config ${shellWord(file)}${wishes.env ? ` --env ${wishes.env}` : ''}`;
  const migrate = (where: string) =>
    databases.map(({ binding }) => `  npx wrangler d1 migrations apply ${binding} --${where} ${flags}`);
  const names = databases.map(({ binding }) => `'${binding}'`);
  // Sharing a migrations folder does not make a database inorder's, so a list is shown only if it was asked for.
  const db = wishes.databases.length > 1 ? `[${names.join(', ')}]` : names[0];
  const bindings = db === "'DB'" ? '' : `bindings: { db: ${db} }, `;
  const code = [
    '',
    "In your Worker's main module:",
    "  import { createInorder, stream } from 'inorder/worker';",
    `  const ordered = createInorder({ ${bindings}streams: { /* name: stream({ handle }) */ } });`,
    '  export const { InorderDispatcher, InorderRunner } = ordered;',
    '  export default ordered.wrap({ /* your fetch, queue and scheduled */ });',
  ];
  return [
    ...(additions.length > 0 ? code : []),
    '',
    'Before `wrangler dev`:',
    ...migrate('local'),
    '',
    'Before `wrangler deploy`:',
    ...newQueues.map((queue) => `  npx wrangler queues create ${queue}`),
    ...newDatabases.map(({ database_name }) => `  npx wrangler d1 create ${database_name}`),
    ...migrate('remote'),
    '',
    'After it, if you gave `wrap` a path and set the secret INORDER_API_TOKEN:',
    '  npx inorder doctor URL',
  ].join('\n');
}

function shellWord(word: string): string {
  return /^[\w./\\:-]+$/.test(word) ? word : `"${word}"`;
}
