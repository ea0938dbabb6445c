// A checkout of inorder inside a user's project, whose wrangler.jsonc Wrangler would prefer to inorder's own.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { after } from 'node:test';
import { ROOT } from '../support/project.mjs';

const APP_CONFIG = {
  name: 'app',
  main: 'app.js',
  compatibility_date: '2026-12-01',
  d1_databases: [{ binding: 'DB', database_name: 'app' }],
  services: [{ binding: 'INORDER', service: 'inorder' }],
  queues: { producers: [{ binding: 'EVENTS', queue: 'inorder' }] },
};

const APP = `export default {
  async fetch(request, env) {
    const { pathname } = new URL(request.url);
    if (pathname === '/tables') return Response.json(await env.DB.prepare("SELECT name FROM sqlite_master WHERE name LIKE 'inorder%'").raw());
    if (pathname === '/events') return Response.json(await env.EVENTS.send(await request.json()) ?? {});
    return env.INORDER.fetch(request);
  },
};`;

export const SECOND_DATABASE = '[[d1_databases]]\nbinding = "DB_1"\ndatabase_name = "inorder-1"\n';

/** Both are removed when the test, or the file, that asked for them ends. */
export function checkoutInsideApp() {
  const app = fs.mkdtempSync(path.join(os.tmpdir(), 'inorder-app-'));
  after(() => fs.rmSync(app, { recursive: true, maxRetries: 3 }));
  fs.writeFileSync(path.join(app, 'wrangler.jsonc'), JSON.stringify(APP_CONFIG));
  fs.writeFileSync(path.join(app, 'app.js'), APP);
  const checkout = path.join(app, 'inorder');
  for (const name of ['build', 'migrations', 'scripts', 'package.json', 'wrangler.toml']) {
    fs.cpSync(path.join(ROOT, name), path.join(checkout, name), { recursive: true });
  }
  fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(checkout, 'node_modules'));
  // The copy has the finished build, and no Rust source to compile.
  fs.writeFileSync(path.join(checkout, 'scripts/lib/worker.ts'), 'export async function buildWorker() {}');
  return { app, checkout };
}
