// From a crate's Wasm to a Worker, by the steps of worker-build. That tool takes a minute to compile on two cores, and
// most of it is for downloading other tools. The tests in tests/e2e/rust build with worker-build itself.
import fs from 'node:fs';
import path from 'node:path';
import { build } from 'esbuild';
import { inProject, run } from './shell.mjs';

const SHIM = inProject('scripts/bindgen/shim.js.template');
const BINDGEN_FLAGS = [
  ...['--no-typescript', '--target', 'module', '--out-name', 'index'],
  // With these two, the instance is made anew after a panic.
  ...['--experimental-reset-state-function', '--force-enable-abort-handler'],
];

/** Writes `index.js` and `index_bg.wasm` into `outDir`. `bindgen` is the path of wasm-bindgen. */
export async function bundleWorker(wasm: string, bindgen: string, outDir: string): Promise<void> {
  await run(bindgen, [wasm, '--out-dir', outDir, ...BINDGEN_FLAGS], { quiet: true });
  const index = path.join(outDir, 'index.js');
  // In a Worker, a plain import of a .wasm file gives the compiled module.
  const glue = fs.readFileSync(index, 'utf8').replace('import source ', 'import ');
  fs.writeFileSync(index, glue);
  await build({
    stdin: { contents: entryFor(glue), resolveDir: outDir },
    absWorkingDir: outDir,
    bundle: true,
    format: 'esm',
    external: ['./index_bg.wasm', 'cloudflare:*'],
    outfile: index,
    allowOverwrite: true,
  });
  fs.rmSync(path.join(outDir, 'snippets'), { recursive: true, force: true });
}

/** The Worker's entry: an event for each function that wasm-bindgen's `glue` exports, and each of its classes. */
function entryFor(glue: string): string {
  const names = (pattern: RegExp): string[] => [...glue.matchAll(pattern)].map(([, name = '']) => name);
  const events = names(/^export function (?!__)(\w+)/gm).map(
    (name) => `Entrypoint.prototype.${name} = function ${name}(arg) {
      return exports.${name}.call(this, arg, this.env, this.ctx);
    };\n`,
  );
  const classes = names(/^export class (\w+)/gm).map(
    (name) => `export const ${name} = new Proxy(exports.${name}, classProxyHooks);\n`,
  );
  return fs.readFileSync(SHIM, 'utf8').replace('$HANDLERS', events.join('')) + classes.join('');
}
