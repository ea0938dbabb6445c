// The Rust tools: the wasm target, the linters, cargo and wasm-bindgen.
import fs from 'node:fs';
import { withLock } from './lock.mjs';
import { Failure, probe, run, step, which } from './shell.mjs';

export const WASM_TARGET = 'wasm32-unknown-unknown';
export const BINDGEN_CRATE = 'small-wasm-bindgen';

/** Runs a cargo command that compiles, and gives the path of what it made. It prints nothing unless it fails. */
export async function compile(args: string[], env?: NodeJS.ProcessEnv): Promise<string> {
  const flags = ['--locked', '--message-format=json-render-diagnostics'];
  const lines = await run('cargo', [...args, ...flags], { env, quiet: true, capture: true });
  const messages: { filenames?: string[] }[] = lines
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const product = messages.findLast(({ filenames }) => filenames)?.filenames?.[0];
  if (!product) throw new Failure(`\`cargo ${args.join(' ')}\` named no file that it made.`);
  return product;
}

/** Gives the path of a `wasm-bindgen` command of the version in Cargo.lock. */
export function buildBindgen(): Promise<string> {
  return compile(['build', '--package', BINDGEN_CRATE, '--profile', 'tool']);
}

export async function ensureLinters(): Promise<void> {
  await ensureWasmTarget();
  for (const [component, subcommand] of Object.entries({ rustfmt: 'fmt', clippy: 'clippy' })) {
    if (probe('cargo', [subcommand, '--version']) !== null) continue;
    step(`Installing ${component}`);
    await rustup('component', 'add', component);
  }
}

export async function ensureWasmTarget(): Promise<void> {
  if (!which('cargo')) throw new Failure('Rust is not installed. Get it from https://rustup.rs, and run this again.');
  const libraries = probe('rustc', ['--print', 'target-libdir', '--target', WASM_TARGET]);
  if (libraries !== null && fs.existsSync(libraries)) return;
  step(`Installing Rust's ${WASM_TARGET} target`);
  await rustup('target', 'add', WASM_TARGET);
}

/** Two installs at once can leave a toolchain broken. */
function rustup(...args: string[]): Promise<string> {
  return withLock('rustup', () => run('rustup', args, { quiet: true }));
}
