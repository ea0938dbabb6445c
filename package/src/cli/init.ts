// `inorder init`: adds what is missing to a project, shows it, and says what is left to do.
import fs from 'node:fs';
import path from 'node:path';
import { createPatch, FILE_HEADERS_ONLY } from 'diff';
import { ConfigFile, findConfig } from './config-file.ts';
import { noteInJournal } from './drizzle.ts';
import { nest, type Table, withEdits } from './edits.ts';
import { Failure } from './failure.ts';
import { folderOf, hasAnyMigration, type Migration, newMigrations } from './migrations.ts';
import { Plan, type Wishes } from './plan.ts';
import { TYPESCRIPT_CONFIG, whatToAdd } from './typescript-config.ts';

/** The oldest that inorder is tested with. An older one may refuse the compatibility flags that init adds. */
const OLDEST_WRANGLER = '4.170.0';

/** Gives false if the configuration is left for the user to edit. */
export function init(options: Wishes & { config?: string }): boolean {
  const file = options.config ?? findConfig(process.cwd());
  if (!file) {
    const names = `wrangler.json, wrangler.jsonc, wrangler.toml or ${TYPESCRIPT_CONFIG}`;
    throw new Failure(`There is no ${names} here. Run this in your Worker's folder, or pass --config FILE.`);
  }
  if (file.endsWith('.ts')) return initWithoutEditing(file, options);
  const configFile = new ConfigFile(file);
  // All is decided before anything is written, so that a refusal changes nothing.
  const plan = planFor(file, configFile.config, options);
  const migrations = migrationsFor(file, plan);

  const isSaved = plan.edits.length === 0 || saveOrShow(file, configFile, plan);
  addMigrations(file, migrations);
  const hasChanged = plan.edits.length + migrations.length > 0;
  if (!hasChanged) console.log(`Nothing to change: ${file} and the migrations have all that inorder needs.`);
  for (const note of [...plan.notes, ...notesOnWrangler(file)]) console.log(`\nNote: ${note}`);
  if (hasChanged) console.log(nextSteps(plan, file, options));
  return isSaved;
}

function initWithoutEditing(file: string, wishes: Wishes): boolean {
  const text = fs.readFileSync(file, 'utf8');
  const settingIn = (key: string): string | undefined =>
    new RegExp(`\\b${key}\\s*:\\s*['"\`]([\\w-]+)`).exec(text)?.[1];
  const [name, compatibility_date] = [settingIn('name') ?? 'worker', settingIn('compatibilityDate') ?? ''];
  const plan = new Plan({ name, compatibility_date }, { ...wishes, env: undefined }, () => false);
  addMigrations(file, migrationsFor(file, plan));
  console.log(whatToAdd(plan, name));
  for (const note of notesOnWrangler(file)) console.log(`\nNote: ${note}`);
  console.log(`\nThen create these queues, and apply the migrations: ${plan.newQueues.join(', ')}.`);
  return false;
}

function migrationsFor(file: string, { databases }: Plan): Migration[] {
  const project = path.dirname(file);
  const byFolder = new Map(databases.map((database) => [path.resolve(folderOf(project, database)), database]));
  return [...byFolder.values()].flatMap((database) => newMigrations(project, database));
}

function addMigrations(file: string, migrations: Migration[]): void {
  for (const migration of migrations) {
    fs.mkdirSync(path.dirname(migration.file), { recursive: true });
    fs.writeFileSync(migration.file, migration.sql, { flag: 'wx' });
    noteInJournal(path.dirname(file), migration.file);
    console.log(`Added ${migration.file}`);
  }
}

function notesOnWrangler(file: string): string[] {
  const manifest = path.join(path.dirname(file), 'node_modules/wrangler/package.json');
  if (!fs.existsSync(manifest)) return [];
  const { version } = JSON.parse(fs.readFileSync(manifest, 'utf8'));
  if (OLDEST_WRANGLER.localeCompare(version, 'en', { numeric: true }) <= 0) return [];
  return [`inorder needs Wrangler ${OLDEST_WRANGLER} or later, and this is ${version}: npm install -D wrangler@latest`];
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

function saveOrShow(file: string, configFile: ConfigFile, { edits, scope }: Plan): boolean {
  let text: string;
  try {
    text = configFile.save(edits);
  } catch (error) {
    const whole = withEdits(configFile.config, edits);
    const worker = scope.reduce((parent, key) => parent[key] as Table, whole);
    const parts = Object.fromEntries(edits.map(({ path }) => [path[scope.length], worker[`${path[scope.length]}`]]));
    console.log(`${file} was not changed: ${(error as Error).message}. Paste these, in place of any that it has:\n`);
    console.log(configFile.format.stringify(nest(scope, parts) as Table));
    return false;
  }
  console.log(createPatch(file, configFile.text, text, '', '', { context: 1, headerOptions: FILE_HEADERS_ONLY }));
  return true;
}

function nextSteps({ edits, databases, newDatabases, newQueues }: Plan, file: string, wishes: Wishes): string {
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
    `  const ordered = createInorder({ ${bindings}streams: { /* name: stream({ queue, key, seq, apply }) */ } });`,
    '  export class InorderDispatcher extends ordered.InorderDispatcher {}',
    '  export class InorderRunner extends ordered.InorderRunner {}',
    '  export default ordered.wrap({ /* your fetch, queue and scheduled */ });',
  ];
  return [
    ...(edits.length > 0 ? code : []),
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
