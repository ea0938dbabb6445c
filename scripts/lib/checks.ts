// Formatting, lints and types, for Rust and for JavaScript.
import fs from 'node:fs';
import path from 'node:path';
import { Failure, inProject, ROOT, run, step } from './shell.mjs';
import { BINDGEN_CRATE, ensureLinters, WASM_TARGET } from './toolchain.ts';

const NOT_SOURCE = ['node_modules', 'target', 'build', 'dist'];
/** These have types to check only once their packages have been installed. */
const OPT_IN_PEERS = 'bench/peers';

/** With the build tool among them, their dependencies would get other features, and be compiled again. */
export const WORKER_CRATES = ['--workspace', '--exclude', BINDGEN_CRATE];

export type Check = [title: string, command: string, args: string[]];

export async function rustChecks(): Promise<Check[]> {
  await ensureLinters();
  const clippy = (...flags: string[]) => [
    'clippy',
    '--quiet',
    '--locked',
    '--all-features',
    ...flags,
    '--',
    '-D',
    'warnings',
  ];
  return [
    ['rustfmt', 'cargo', ['fmt', '--all', '--check']],
    ['Clippy, native', 'cargo', clippy(...WORKER_CRATES, '--all-targets')],
    // Without the tests, which need a native SQLite.
    ['Clippy, Wasm', 'cargo', clippy(...WORKER_CRATES, '--target', WASM_TARGET)],
    ['Clippy, the build tool', 'cargo', clippy('--package', BINDGEN_CRATE, '--profile', 'tool')],
  ];
}

export function javaScriptChecks(): Check[] {
  const projects = fs.globSync('**/tsconfig.json', {
    cwd: ROOT,
    exclude: (entry) => NOT_SOURCE.includes(path.basename(entry)),
  });
  const isCheckable = (project: string) =>
    path.dirname(project) !== OPT_IN_PEERS || fs.existsSync(inProject(OPT_IN_PEERS, 'node_modules'));
  return [
    ['Biome', 'biome', ['check', '--error-on-warnings']],
    ...projects
      .filter(isCheckable)
      .sort()
      .map((project): Check => [`Types, ${project}`, 'tsc', ['--noEmit', '--project', project]]),
  ];
}

/** Runs them all even if one fails, so that one run shows everything there is to mend. */
export async function runChecks(checks: Check[]): Promise<void> {
  const failed: string[] = [];
  for (const [title, command, args] of checks) {
    step(title);
    await run(command, args).catch(() => failed.push(title));
  }
  if (failed.length > 0)
    throw new Failure(`These checks failed: ${failed.join('; ')}. \`npm run format\` mends formatting.`);
}
