// npm run setup: installs every tool and readies a local run. The other scripts do as much of this as they need.
import { ensureLocalToken, migrateLocalDatabases } from './lib/local.ts';
import { main, step } from './lib/shell.mjs';
import { buildBindgen, ensureLinters } from './lib/toolchain.ts';

await main(async () => {
  await buildBindgen();
  await ensureLinters();
  ensureLocalToken();
  await migrateLocalDatabases();
  step('Set-up is complete');
});
