// Builds a crate of this workspace into a Worker.
import fs from 'node:fs';
import path from 'node:path';
import { fingerprint, savedFingerprint } from './fingerprint.ts';
import { withLock } from './lock.mjs';
import { Failure, inProject, probe, ROOT, run, step } from './shell.mjs';
import { ensureBuildTools, WORKER_BUILD, WORKER_BUILD_HELPERS } from './toolchain.ts';

const CRATE_INPUTS = ['Cargo.toml', 'Cargo.lock', 'build.rs', 'src', 'migrations'];
const FINGERPRINT_FILE = '.fingerprint';

export interface BuildOptions {
  /** The crate's folder, from the project's root. By default, inorder itself as a standalone Worker. */
  crate?: string;
  /** Leaves out wasm-opt: sooner done, but larger. */
  quick?: boolean;
}

/** Writes `<crate>/build/index.js` and its Wasm, unless they are up to date. Tells whether it had to. */
export async function buildWorker({ crate = '.', quick = false }: BuildOptions = {}): Promise<boolean> {
  const crateDir = inProject(crate);
  if (!fs.existsSync(path.join(crateDir, 'Cargo.toml'))) throw new Failure(`There is no Cargo.toml in ${crateDir}.`);
  const outDir = path.join(crateDir, 'build');
  const cargoFlags = ['--locked', ...(crateDir === ROOT ? ['--features', 'standalone'] : [])];

  return withLock('build', async () => {
    // Taken before the build, so that a file edited meanwhile counts as changed next time.
    const full = fingerprint(inputsOf(crateDir), [probe('rustc', ['--version']), process.env.RUSTFLAGS]);
    const wanted = quick ? `${full} quick` : full;
    const built = savedFingerprint(path.join(outDir, FINGERPRINT_FILE));
    if (built === full || built === wanted) return false;

    await ensureBuildTools();
    step(`Building ${path.relative(ROOT, outDir)}/index.js${built ? '' : ' (the first build takes a few minutes)'}`);
    const staging = inProject('.tools/staging');
    const next = path.join(staging, 'next');
    fs.rmSync(staging, { recursive: true, force: true });
    await run(WORKER_BUILD, ['--release', '--no-opt', '--out-dir', next, crateDir, ...cargoFlags], {
      env: { ...WORKER_BUILD_HELPERS, RUST_LIB_BACKTRACE: '0' },
    });
    if (!quick) await shrink(path.join(next, 'index_bg.wasm'));
    fs.writeFileSync(path.join(next, FINGERPRINT_FILE), wanted);

    // A failed or interrupted build leaves the last good one in place.
    if (fs.existsSync(outDir)) fs.renameSync(outDir, path.join(staging, 'previous'));
    fs.renameSync(next, outDir);
    fs.rmSync(staging, { recursive: true });
    return true;
  });
}

/**
 * worker-build's own run of wasm-opt would inline functions and keep their names, and each of those adds over 100 KB
 * gzipped. A panic still logs its file and line.
 */
function shrink(wasm: string): Promise<void> {
  const flags = ['-O', '--skip-pass=inlining-optimizing', '--enable-exception-handling'];
  return run(inProject('node_modules/.bin/wasm-opt'), [wasm, '-o', wasm, ...flags]);
}

/** Every crate here depends on the one at the root. This file counts too, since it holds the flags. */
function inputsOf(crateDir: string): string[] {
  const sources = [ROOT, crateDir].flatMap((dir) => CRATE_INPUTS.map((input) => path.join(dir, input)));
  return [...sources, import.meta.filename];
}
