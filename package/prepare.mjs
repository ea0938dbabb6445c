// Builds what the package ships. It runs as `prepack`, since npm counts `prepare` as an install script.
// An install from git reads the checkout's own package.json instead, whose `prepare` passes --as-dependency.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, rmSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('.', import.meta.url)));

// npm runs `prepare` after an install in the checkout itself too, which needs no package.
const isInCheckout = !path.relative('..', process.env.INIT_CWD ?? '..').startsWith('..');
if (process.argv.includes('--as-dependency') && isInCheckout) process.exit(0);

// `npm pack` prints the tarball's name on stdout, so all else goes to stderr.
const run = (command, ...args) => execFileSync(command, args, { stdio: ['ignore', 2, 2] });

// Installs the tools and compiles the Wasm, unless they are up to date. A copy of the package's
// sources that has no Rust beside it must bring its own ../build.
try {
  if (existsSync('../Cargo.toml')) run(process.execPath, '../scripts/run.mjs', 'build');
} catch {
  console.error('inorder could not be built from source, which needs Rust. A packed tarball needs none.');
  process.exit(1);
}

for (const output of ['dist', 'migrations']) rmSync(output, { recursive: true, force: true });
cpSync('../migrations', 'migrations/producer', { recursive: true });
cpSync('sql', 'migrations/guard', { recursive: true });
for (const licence of ['LICENSE-APACHE', 'LICENSE-MIT']) cpSync(`../${licence}`, licence);

for (const project of ['src/worker', 'src/cli', '.']) run('../node_modules/.bin/tsc', '--project', project);

// The engine is the standalone Worker's own build, so there is one Wasm to compile and to test. Its
// JavaScript sets three globals, which a library must leave alone: here they become local names.
const { build } = await import('esbuild');
await build({
  stdin: {
    contents: "export { EmbeddedDispatcher, EmbeddedRunner, EmbeddedWorker } from './index.js';",
    resolveDir: '../build',
  },
  define: {
    'Error.stackTraceLimit': 'notGlobal.stackTraceLimit',
    'globalThis.__worker_init_state': 'notGlobal.initState',
    addEventListener: 'notGlobal.addEventListener',
  },
  banner: { js: 'const notGlobal = { addEventListener() {} };' },
  bundle: true,
  format: 'esm',
  external: ['cloudflare:workers', '*.wasm'],
  outfile: 'dist/worker/engine.js',
});
cpSync('../build/index_bg.wasm', 'dist/worker/index_bg.wasm');
