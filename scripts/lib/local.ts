// What a local run needs beside the build: a token and a migrated database.
import fs from 'node:fs';
import { CONFIG_FLAG, readConfig } from './config.ts';
import { inProject, run, step } from './shell.mjs';

export const LOCAL_TOKEN = 'dev';

/** Wrangler reads local settings from .dev.vars. One that exists is the user's, and is left alone. */
export function ensureLocalToken(): void {
  const file = inProject('.dev.vars');
  if (fs.existsSync(file)) return;
  fs.writeFileSync(file, `# Settings for \`npm run dev\`. They are never deployed.\nAPI_TOKEN=${LOCAL_TOKEN}\n`);
}

/** Migrates every database of this environment. `flags` go to Wrangler, and choose where they are. */
export async function migrateLocalDatabases(env = '', flags: string[] = [CONFIG_FLAG]): Promise<void> {
  for (const { binding } of readConfig(env).d1_databases) {
    step(`Migrating the local database ${binding}`);
    await run('wrangler', ['d1', 'migrations', 'apply', binding, '--local', `--env=${env}`, ...flags], { quiet: true });
  }
}
