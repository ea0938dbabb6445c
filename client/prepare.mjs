// Builds what the package ships. It runs as `prepack`, since npm counts `prepare` as an install script.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('.', import.meta.url)));

// `npm pack` prints the tarball's name on stdout, so all else goes to stderr.
const run = (command, ...args) => execFileSync(command, args, { stdio: ['ignore', 2, 2] });

// Installs the tools and compiles the Wasm, unless they are up to date. A copy of the package's
// sources that has no Rust beside it must bring its own ../build.
if (existsSync('../Cargo.toml')) run(process.execPath, '../scripts/run.mjs', 'build');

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
writeFileSync('dist/worker/index_bg.wasm', withoutNames(readFileSync('../build/index_bg.wasm')));

/**
 * Leaves out the section that names each function, which counts towards the size of the user's Worker.
 * A panic still logs its file and line. wasm-opt could do this too, but takes minutes.
 */
function withoutNames(wasm) {
  const HEADER_BYTES = 8;
  const kept = [wasm.subarray(0, HEADER_BYTES)];
  // A section is its kind, its length at seven bits to a byte, and its content. Kind 0 starts with its own name.
  for (let start = HEADER_BYTES, end; start < wasm.length; start = end) {
    let [at, length, shift] = [start, 0, 0];
    do {
      length += (wasm[++at] & 0x7f) << shift;
      shift += 7;
    } while (wasm[at] & 0x80);
    end = at + 1 + length;
    if (wasm[start] !== 0 || wasm.toString('latin1', at + 1, at + 6) !== '\x04name')
      kept.push(wasm.subarray(start, end));
  }
  return Buffer.concat(kept);
}
