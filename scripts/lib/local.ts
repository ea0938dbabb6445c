// What a local run needs beside the build: a token and a migrated database.
import fs from 'node:fs';
import { inProject, run, step } from './shell.mjs';

export const LOCAL_TOKEN = 'dev';

/** Wrangler reads local settings from .dev.vars. One that exists is the user's, and is left alone. */
export function ensureLocalToken(): void {
  const file = inProject('.dev.vars');
  if (fs.existsSync(file)) return;
  fs.writeFileSync(file, `# Settings for \`npm run dev\`. They are never deployed.\nAPI_TOKEN=${LOCAL_TOKEN}\n`);
}

/** `flags` go to Wrangler, to choose a database other than the default. */
export async function migrateLocalDatabase(flags: string[] = []): Promise<void> {
  step('Migrating the local database');
  await run('wrangler', ['d1', 'migrations', 'apply', 'DB', '--local', ...flags], { quiet: true });
}
