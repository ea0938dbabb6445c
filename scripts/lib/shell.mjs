// Paths, commands and messages for the scripts. Plain JavaScript, because the bootstrap runs it on Node 20.
import { spawn, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

/** @typedef {{ cwd?: string, env?: NodeJS.ProcessEnv }} CommandOptions `env` is added to this process's own. */

export const ROOT = path.resolve(fileURLToPath(import.meta.url), '../../..');

/** @param {string[]} parts */
export const inProject = (...parts) => path.resolve(ROOT, ...parts);

/** An error whose message tells the user all there is to know, so it is shown without a stack. */
export class Failure extends Error {}

/**
 * Runs a script's body, and reports a `Failure` or a bad flag in one line.
 * @param {() => Promise<void>} body
 */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    const badFlag = error instanceof Error && 'code' in error && String(error.code).startsWith('ERR_PARSE_ARGS');
    if (!(error instanceof Failure || badFlag)) throw error;
    console.error(`\nerror: ${error.message}`);
    process.exitCode = 1;
  }
}

/**
 * Says what is about to happen.
 * @param {string} text
 */
export function step(text) {
  console.log(`==> ${text}`);
}

/**
 * Runs a command with its output on the terminal, and throws unless it succeeds.
 * With `quiet`, the output is shown only if it fails. With `capture`, its stdout is returned and never shown.
 * @param {string} command
 * @param {string[]} args
 * @param {CommandOptions & { quiet?: boolean, capture?: boolean }} [options]
 * @returns {Promise<string>}
 */
export function run(command, args, { cwd = ROOT, env, quiet = false, capture = false } = {}) {
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, {
      cwd,
      env: { ...process.env, ...env },
      stdio: quiet ? ['ignore', 'pipe', 'pipe'] : ['inherit', capture ? 'pipe' : 'inherit', 'inherit'],
    });
    let [output, captured] = ['', ''];
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text) => {
        if (capture && stream === child.stdout) captured += text;
        else output += text;
      });
    }
    child.on('error', (error) => reject(new Failure(`Cannot run ${command}: ${error.message}`)));
    child.on('close', (code) => {
      if (code === 0) return resolve(captured);
      process.stderr.write(output);
      reject(new Failure(`\`${[path.basename(command), ...args].join(' ')}\` failed.`));
    });
  });
}

/**
 * What a command prints, or null if it is missing or fails.
 * @param {string} command
 * @param {string[]} args
 */
export function probe(command, args) {
  const { status, stdout } = spawnSync(command, args, { cwd: ROOT, encoding: 'utf8' });
  return status === 0 ? stdout.trim() : null;
}

/**
 * The full path of a program on the PATH.
 * @param {string} name
 */
export function which(name) {
  const candidates = (process.env.PATH ?? '').split(path.delimiter).map((dir) => path.resolve(dir, name));
  return candidates.find((file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile());
}
