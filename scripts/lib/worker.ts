// Builds a crate of this workspace into a Worker.
import fs from 'node:fs';
import path from 'node:path';
import { bundleWorker } from './bundle.ts';
import { fingerprint, savedFingerprint } from './fingerprint.ts';
import { withLock } from './lock.mjs';
import { Failure, inProject, probe, ROOT, step } from './shell.mjs';
import { buildBindgen, compile, ensureWasmTarget, WASM_TARGET } from './toolchain.ts';

const CRATE_INPUTS = ['Cargo.toml', 'Cargo.lock', 'build.rs', 'src', 'migrations'];
const RECIPE = ['scripts/bindgen', 'scripts/lib/bundle.ts', 'scripts/lib/worker.ts'];
const FINGERPRINT_FILE = '.fingerprint';

export interface BuildOptions {
  /** The crate's folder, from the project's root. By default, inorder itself as a standalone Worker. */
  crate?: string;
  /** Does not optimise: much sooner done, but larger and slower. A release build of the same source will do too. */
  quick?: boolean;
}

/** Writes `<crate>/build/index.js` and its Wasm, unless they are up to date. Tells whether it had to. */
export async function buildWorker({ crate = '.', quick = false }: BuildOptions = {}): Promise<boolean> {
  const crateDir = inProject(crate);
  if (!fs.existsSync(path.join(crateDir, 'Cargo.toml'))) throw new Failure(`There is no Cargo.toml in ${crateDir}.`);
  const outDir = path.join(crateDir, 'build');

  return withLock('build', async () => {
    // Taken before the build, so that a file edited meanwhile counts as changed next time.
    const release = fingerprint(inputsOf(crateDir), [probe('rustc', ['--version']), process.env.RUSTFLAGS]);
    const wanted = quick ? `${release} quick` : release;
    const built = savedFingerprint(path.join(outDir, FINGERPRINT_FILE));
    if (built === release || built === wanted) return false;

    await ensureWasmTarget();
    const profile = quick ? 'quick' : 'release';
    step(`Compiling Rust to Wasm, a ${profile} build${built ? '' : ' (the first takes a minute or more)'}`);
    const [wasm, bindgen] = await compileBoth(compileWasm(crateDir, profile), buildBindgen());

    step(`Writing ${path.relative(ROOT, outDir)}/index.js`);
    const staging = inProject('.tools/staging');
    const next = path.join(staging, 'next');
    fs.rmSync(staging, { recursive: true, force: true });
    await bundleWorker(wasm, bindgen, next);
    fs.writeFileSync(path.join(next, FINGERPRINT_FILE), wanted);

    // A failed or interrupted build leaves the last good one in place.
    if (fs.existsSync(outDir)) fs.renameSync(outDir, path.join(staging, 'previous'));
    fs.renameSync(next, outDir);
    fs.rmSync(staging, { recursive: true });
    return true;
  });
}

function compileWasm(crateDir: string, profile: string): Promise<string> {
  const crate = ['--manifest-path', path.join(crateDir, 'Cargo.toml'), '--lib', '--crate-type', 'cdylib'];
  const features = crateDir === ROOT ? ['--features', 'standalone'] : [];
  // As worker-build sets it. The code that wasm-bindgen's macro writes then uses js-sys for its promises.
  const env = { WASM_BINDGEN_USE_JS_SYS: '1' };
  return compile(['rustc', ...crate, ...features, '--target', WASM_TARGET, '--profile', profile], env);
}

/** Waits for both even if one fails, so that no compiler is still printing after the error. */
async function compileBoth(...jobs: [Promise<string>, Promise<string>]): Promise<[string, string]> {
  await Promise.allSettled(jobs);
  return Promise.all(jobs);
}

/** Every crate here depends on the one at the root. */
function inputsOf(crateDir: string): string[] {
  const sources = [ROOT, crateDir].flatMap((dir) => CRATE_INPUTS.map((input) => path.join(dir, input)));
  return [...sources, ...RECIPE.map((file) => inProject(file))];
}
