// The Rust side of set-up: the wasm target, the linters, and worker-build with its helpers.
import fs from 'node:fs';
import { withLock } from './lock.mjs';
import { Failure, inProject, probe, run, step, which } from './shell.mjs';

export const WASM_TARGET = 'wasm32-unknown-unknown';
export const WORKER_BUILD = inProject('.tools/bin/worker-build');

/** Without these, worker-build downloads its helpers, which fails where only package registries can be reached. */
export const WORKER_BUILD_HELPERS = {
  WASM_BINDGEN_BIN: inProject('.tools/bin/wasm-bindgen'),
  ESBUILD_BIN: inProject('node_modules/.bin/esbuild'),
};

export function ensureBuildTools(): Promise<void> {
  return withLock('set-up', async () => {
    await ensureWasmTarget();
    await ensureCargoTool('worker-build', 'worker-build', lockedVersion('worker'), ['--locked']);
    // Its own lock file does not always resolve, so this one goes without --locked.
    await ensureCargoTool('wasm-bindgen-cli', 'wasm-bindgen', lockedVersion('wasm-bindgen'), []);
  });
}

export function ensureLinters(): Promise<void> {
  return withLock('set-up', async () => {
    await ensureWasmTarget();
    for (const [component, subcommand] of Object.entries({ rustfmt: 'fmt', clippy: 'clippy' })) {
      if (probe('cargo', [subcommand, '--version']) !== null) continue;
      step(`Installing ${component}`);
      await run('rustup', ['component', 'add', component]);
    }
  });
}

async function ensureWasmTarget(): Promise<void> {
  if (!which('cargo')) throw new Failure('Rust is not installed. Get it from https://rustup.rs, and run this again.');
  const libraries = probe('rustc', ['--print', 'target-libdir', '--target', WASM_TARGET]);
  if (libraries !== null && fs.existsSync(libraries)) return;
  step(`Installing Rust's ${WASM_TARGET} target`);
  await run('rustup', ['target', 'add', WASM_TARGET]);
}

async function ensureCargoTool(crate: string, program: string, version: string, flags: string[]): Promise<void> {
  if (probe(inProject('.tools/bin', program), ['--version'])?.split(' ').includes(version)) return;
  step(`Compiling ${program} ${version} into .tools/ (once; about two minutes)`);
  // A debug build takes half as long to compile, and is quick enough to run.
  const args = ['install', crate, '--version', version, '--bin', program, '--root', '.tools', '--debug', '--force'];
  await run('cargo', [...args, ...flags], {
    // With its folder on the PATH, cargo does not tell the user to put it there.
    env: { CARGO_PROFILE_DEV_DEBUG: 'false', PATH: `${process.env.PATH}:${inProject('.tools/bin')}` },
  });
}

/** Each tool has to match the version of its crate. */
function lockedVersion(crate: string): string {
  const lockFile = fs.readFileSync(inProject('Cargo.lock'), 'utf8');
  const version = new RegExp(`^name = "${crate}"\\r?\\nversion = "(.+)"`, 'm').exec(lockFile)?.[1];
  if (!version) throw new Failure(`Cargo.lock does not name the crate ${crate}.`);
  return version;
}
