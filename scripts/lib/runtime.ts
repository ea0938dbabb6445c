// Runs the built Worker on Miniflare, the runtime under `wrangler dev`, with the bindings in wrangler.toml.
// Unlike `wrangler dev`, it can run both of that file's Workers on one queue and call each of them.
import fs from 'node:fs';
import path from 'node:path';
import { convertV4MiniflareOptions, Miniflare, type V4SharedOptions, type V4WorkerOptions } from 'miniflare';
import { unstable_getMiniflareWorkerOptions, unstable_readConfig, unstable_splitSqlQuery } from 'wrangler';
import { inProject } from './shell.mjs';

export const HOST = '127.0.0.1';

// Wrangler only reads the configuration here. It would announce .dev.vars, which is not used.
process.env.WRANGLER_LOG ??= 'error';

/** The first Worker gets the port, which by default is any free one. */
export function createRuntime(workers: V4WorkerOptions[], stateDir: string, options: V4SharedOptions = {}): Miniflare {
  const shared = { host: HOST, port: 0, cf: false, logRequests: false, resourcePersistencePath: stateDir };
  return new Miniflare(convertV4MiniflareOptions({ ...shared, ...options, workers }));
}

/** The Worker in wrangler.toml, or in one of its environments, with these settings and no others. */
export function inorderWorker(settings: Record<string, string>, env?: 'producer'): V4WorkerOptions & { name: string } {
  const config = unstable_readConfig({ config: inProject('wrangler.toml'), env });
  const { workerOptions } = unstable_getMiniflareWorkerOptions(config, env);
  const { modulesRules: _, ...bindings } = workerOptions;
  const name = env ? `inorder-${env}` : 'inorder';
  const buildDir = inProject('build');
  const wasmFiles = fs.readdirSync(buildDir).filter((file) => file.endsWith('.wasm'));
  return {
    ...bindings,
    name,
    modulesRoot: buildDir,
    modules: [
      { type: 'ESModule', path: path.join(buildDir, 'index.js') },
      ...wasmFiles.map((file) => ({ type: 'CompiledWasm' as const, path: path.join(buildDir, file) })),
    ],
    // Locally a database goes by its binding's name, so the two Workers would otherwise share one.
    d1Databases: { DB: name },
    serviceBindings: {},
    bindings: { ...(env ? { ROLE: env } : {}), ...settings },
  };
}

/** Applies the migrations that the Worker's database has not had yet, each in one transaction. */
export async function migrate(runtime: Miniflare, workerName: string): Promise<void> {
  const db = await runtime.getD1Database('DB', workerName);
  await db.exec('CREATE TABLE IF NOT EXISTS d1_migrations (name TEXT PRIMARY KEY)');
  const applied = (await db.prepare('SELECT name FROM d1_migrations').raw()).flat();
  for (const name of fs.globSync('*.sql', { cwd: inProject('migrations') }).sort()) {
    if (applied.includes(name)) continue;
    const statements = unstable_splitSqlQuery(fs.readFileSync(inProject('migrations', name), 'utf8'));
    const record = db.prepare('INSERT INTO d1_migrations (name) VALUES (?)').bind(name);
    await db.batch([...statements.map((sql) => db.prepare(sql)), record]);
  }
}
