// Reads the project's own wrangler.toml, build and migrations, so that tests run what is deployed.

import fs from 'node:fs';
import path from 'node:path';
import { unstable_getMiniflareWorkerOptions, unstable_splitSqlQuery } from 'wrangler';

export const ROOT = path.resolve(import.meta.dirname, '../../..');

/** Miniflare's options for the Worker in `config`, or for one of its environments. */
export function readBindings(config, environment) {
  const { workerOptions } = unstable_getMiniflareWorkerOptions(config, environment);
  const { modulesRules: _, ...options } = workerOptions;
  return options;
}

/** Held in memory, so that a rebuild during a test changes nothing. */
export function readBuild(dir) {
  if (!fs.existsSync(path.join(dir, 'index.js'))) {
    throw new Error(`There is no build in ${dir}. Run: npm run build`);
  }
  const wasm = fs.readdirSync(dir).filter((file) => file.endsWith('.wasm'));
  return ['index.js', ...wasm].map((file) => readModule(dir, file));
}

export const readTestWorker = (file) => readModule(path.join(import.meta.dirname, 'workers'), file);

/** The modules that wrap a build's `index.js`, the entry first. */
export const readProbe = () =>
  ['probe.mjs', 'bindings.mjs', 'clock.mjs', 'faults.mjs', 'heap.mjs', 'meter.mjs'].map(readTestWorker);

export function readMigrations(dir) {
  const files = fs.readdirSync(dir).filter((file) => file.endsWith('.sql'));
  return files.sort().flatMap((file) => unstable_splitSqlQuery(fs.readFileSync(path.join(dir, file), 'utf8')));
}

/** Every module gets a path in ROOT, so that one can import another as `./name`. */
function readModule(dir, file) {
  const contents = fs.readFileSync(path.join(dir, file));
  return file.endsWith('.wasm')
    ? { type: 'CompiledWasm', path: path.join(ROOT, file), contents: new Uint8Array(contents) }
    : { type: 'ESModule', path: path.join(ROOT, file), contents: contents.toString() };
}
