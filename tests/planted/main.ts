// npm run test:planted: puts each fault in faults.ts into a copy of the source, and fails unless a seed of the
// simulation catches it. npm run test:planted -- WORD...: only the faults whose names hold one of the words.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { Failure, inProject, main, run, step } from '../../scripts/lib/shell.mjs';
import { FAULTS, type Fault } from './faults.ts';

const SEEDS = '0..6000';
const SOURCES = [
  'Cargo.toml',
  'Cargo.lock',
  'src',
  'migrations',
  'tests/native',
  'examples/rust-handler',
  'scripts/bindgen',
  'docs',
];
const COPY = inProject('target/planted');
// Cargo goes by file times, so in a shared folder it could take a faulty build for the project's own.
const env = { CARGO_TARGET_DIR: path.join(COPY, 'target'), INORDER_STOP_AT_FAILURE: '1' };

await main(async () => {
  const words = parseArgs({ allowPositionals: true }).positionals;
  const chosen = FAULTS.filter(({ name }) => words.length === 0 || words.some((word) => name.includes(word)));
  if (chosen.length === 0) throw new Failure(`No fault has such a name. There are:\n${names(FAULTS)}`);
  const outdated = FAULTS.filter(({ file, sound }) => original(file).split(sound).length !== 2);
  if (outdated.length > 0) throw new Failure(`The text to replace is not there exactly once for:\n${names(outdated)}`);

  copySources();
  const catchers = new Map<Fault, string>();
  for (const fault of chosen) {
    step(fault.name);
    const target = path.join(COPY, fault.file);
    fs.writeFileSync(target, original(fault.file).split(fault.sound).join(fault.faulty));
    const failure = await firstFailure(fault, SEEDS);
    fs.writeFileSync(target, original(fault.file));
    console.log(failure?.line ?? 'No seed caught it.');
    if (failure) catchers.set(fault, failure.seed);
  }

  step('The same seeds, with no fault');
  for (const [fault, seed] of catchers) {
    const failure = await firstFailure(fault, seed);
    if (failure) throw new Failure(`This fails by itself, and so shows nothing: ${failure.line}`);
  }
  const missed = chosen.filter((fault) => !catchers.has(fault));
  if (missed.length > 0) throw new Failure(`None of the seeds ${SEEDS} caught:\n${names(missed)}`);
  console.log(`Caught ${chosen.length} of ${chosen.length}.`);
});

function original(file: string): string {
  return fs.readFileSync(inProject(file), 'utf8');
}

function names(faults: readonly Fault[]): string {
  return faults.map(({ name, file }) => `  ${name} (${file})`).join('\n');
}

function copySources(): void {
  const isSource = (file: string) => !['node_modules', 'build'].includes(path.basename(file));
  for (const source of SOURCES) {
    fs.rmSync(path.join(COPY, source), { recursive: true, force: true });
    fs.cpSync(inProject(source), path.join(COPY, source), { recursive: true, filter: isSource });
  }
}

/** Builds the copy as it now is, and runs these seeds until one fails. */
async function firstFailure(fault: Fault, seeds: string): Promise<{ seed: string; line: string } | undefined> {
  const cargoTest = ['test', '--locked', '--lib', fault.test ?? 'the_promises'];
  await run('cargo', [...cargoTest, '--no-run'], { cwd: COPY, env, quiet: true });
  const { status, stdout, stderr } = spawnSync('cargo', cargoTest, {
    cwd: COPY,
    env: { ...process.env, ...env, INORDER_SEEDS: seeds },
    encoding: 'utf8',
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (status === 0) return undefined;
  const [line, seed] = stdout.match(/^seed (\d+) .*/m) ?? [];
  if (line === undefined || seed === undefined) throw new Failure(`The simulation did not run:\n${stdout}${stderr}`);
  return { seed, line };
}
