// Builds a file of workers/ as a user's project would, around this checkout's Wasm.
import fs from 'node:fs';
import path from 'node:path';
import { build, type Plugin } from 'esbuild';
import { inProject } from '../scripts/lib/shell.mjs';
import { emptyStateDir } from './util.ts';

const WASM = 'index_bg.wasm';

/** The packed package has a copy of the build under this name. */
const engineFromBuild: Plugin = {
  name: 'engine',
  setup: (bundler) => bundler.onResolve({ filter: /\/engine\.js$/ }, () => ({ path: inProject('build/index.js') })),
};

/** Gives a folder that is laid out like `build/`. */
export async function buildInProcess(entry = 'inorder-in-process.ts'): Promise<string> {
  const dir = emptyStateDir('in-process-build');
  await build({
    entryPoints: [path.join(import.meta.dirname, 'workers', entry)],
    outfile: path.join(dir, 'index.js'),
    bundle: true,
    format: 'esm',
    external: ['cloudflare:*', '*.wasm'],
    plugins: [engineFromBuild],
  });
  fs.copyFileSync(inProject('build', WASM), path.join(dir, WASM));
  return dir;
}
