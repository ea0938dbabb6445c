// What a local run needs beside the build: a token and a migrated database.
import fs from 'node:fs';
import { inProject, run, step } from './shell.mjs';

export const LOCAL_TOKEN = 'dev';

/** For every Wrangler command. Left to itself, Wrangler prefers the wrangler.jsonc of any folder above this one. */
export const CONFIG_FLAG = '--config=wrangler.toml';

/** Wrangler reads local settings from .dev.vars. One that exists is the user's, and is left alone. */
export function ensureLocalToken(): void {
  const file = inProject('.dev.vars');
  if (fs.existsSync(file)) return;
  fs.writeFileSync(file, `# Settings for \`npm run dev\`. They are never deployed.\nAPI_TOKEN=${LOCAL_TOKEN}\n`);
}

/** `flags` go to Wrangler, and choose the database. */
export async function migrateLocalDatabase(flags: string[] = [CONFIG_FLAG]): Promise<void> {
  step('Migrating the local database');
  await run('wrangler', ['d1', 'migrations', 'apply', 'DB', '--local', ...flags], { quiet: true });
}
