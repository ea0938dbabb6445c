// inorder's Wrangler configuration for running beside a user's own Worker, under one `wrangler dev`.
import fs from 'node:fs';
import { experimental_readRawConfig } from 'wrangler';
import { inProject } from './shell.mjs';

/**
 * Locally a database with no id goes by its binding, so the user's `DB` and inorder's would be the
 * same. This writes a copy of wrangler.toml that gives inorder's an id, and gives its path. The id is
 * not in wrangler.toml itself, since the local database that a checkout has would then stop opening.
 */
export function writeBesideConfig(): string {
  const { rawConfig } = experimental_readRawConfig({ config: inProject('wrangler.toml') });
  for (const database of rawConfig.d1_databases ?? []) {
    database.preview_database_id ??= database.database_id ?? `inorder-${database.binding}`;
  }
  const file = inProject('wrangler.beside.json');
  fs.writeFileSync(file, `${JSON.stringify(rawConfig, null, 2)}\n`);
  return file;
}
