// The tool with which docs/rust.md has its readers build. The checkout's own builds do without it.
import fs from 'node:fs';
import { withLock } from '../../../scripts/lib/lock.mjs';
import { inProject, probe, run } from '../../../scripts/lib/shell.mjs';
import { buildBindgen } from '../../../scripts/lib/toolchain.ts';

export const WORKER_BUILD = inProject('.tools/bin/worker-build');

/** Without these, worker-build downloads its helpers, which fails where only package registries can be reached. */
export const WORKER_BUILD_HELPERS = {
  WASM_BINDGEN_BIN: await buildBindgen(),
  ESBUILD_BIN: inProject('node_modules/.bin/esbuild'),
};

export function ensureWorkerBuild() {
  // It has to be of the `worker` crate's version.
  const [, version] = fs.readFileSync(inProject('Cargo.lock'), 'utf8').match(/^name = "worker"\r?\nversion = "(.+)"/m);
  return withLock('worker-build', async () => {
    if (probe(WORKER_BUILD, ['--version']) === version) return;
    // A debug build takes half as long to compile, and is quick enough to run.
    const flags = ['--version', version, '--bin', 'worker-build', '--root', '.tools', '--locked', '--debug', '--force'];
    await run('cargo', ['install', 'worker-build', ...flags], {
      env: { CARGO_PROFILE_DEV_DEBUG: 'false' },
      quiet: true,
    });
  });
}
