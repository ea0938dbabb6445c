// Reads the project's own wrangler.toml, build and migrations, so that tests run what is deployed.

import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { fingerprint } from '../../../scripts/lib/fingerprint.ts';

export const ROOT = path.resolve(import.meta.dirname, '../../..');

/** For a large CommonJS package, which `import` would first scan for its exports. */
export const require = createRequire(import.meta.url);

/** Wrangler takes a second to load, so what it makes of `input` is kept for the other test files. */
function askWrangler(input, ask) {
  const file = path.join(ROOT, '.tools/wrangler-answers', fingerprint([], [WRANGLER_VERSION, `${ask}`, input]));
  if (!fs.existsSync(file)) {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(`${file}.${process.pid}`, JSON.stringify(ask(require('wrangler'))));
    fs.renameSync(`${file}.${process.pid}`, file);
  }
  return JSON.parse(fs.readFileSync(file, 'utf8'));
}

const WRANGLER_VERSION = require('wrangler/package.json').version;

/** Miniflare's options for the Worker in the file `config`, or for one of its environments. Nothing comes from .dev.vars. */
export function readBindings(config, env = '') {
  return askWrangler([fs.readFileSync(config, 'utf8'), env], (wrangler) => {
    const read = wrangler.unstable_readConfig({ config, env }, { hideWarnings: true });
    const { modulesRules: _, ...options } = wrangler.unstable_getMiniflareWorkerOptions(read, env).workerOptions;
    return { ...options, bindings: read.vars };
  });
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
  const texts = files.sort().map((file) => fs.readFileSync(path.join(dir, file), 'utf8'));
  return askWrangler(texts, (wrangler) => texts.flatMap((sql) => wrangler.unstable_splitSqlQuery(sql)));
}

/** Every module gets a path in ROOT, so that one can import another as `./name`. */
function readModule(dir, file) {
  const contents = fs.readFileSync(path.join(dir, file));
  return file.endsWith('.wasm')
    ? { type: 'CompiledWasm', path: path.join(ROOT, file), contents: new Uint8Array(contents) }
    : { type: 'ESModule', path: path.join(ROOT, file), contents: contents.toString() };
}
