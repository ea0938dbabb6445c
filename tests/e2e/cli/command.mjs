// Runs the `inorder` command from a copy of its package, laid out as it is when installed.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { after } from 'node:test';
import { ROOT } from '../support/project.mjs';

export const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'inorder-command-')));
after(() => fs.rmSync(scratch, { recursive: true }));

const { NODE_COMPILE_CACHE } = process.env;

export function installCommand() {
  const home = fs.mkdtempSync(path.join(scratch, 'package-'));
  const migrations = path.join(home, 'migrations/producer');
  for (const name of ['src', 'package.json']) {
    fs.cpSync(path.join(ROOT, 'package', name), path.join(home, name), { recursive: true });
  }
  fs.cpSync(path.join(ROOT, 'migrations'), migrations, { recursive: true });
  fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(home, 'node_modules'));
  const run = (args, { cwd = scratch, env = {} } = {}) =>
    new Promise((resolve) => {
      execFile(
        process.execPath,
        [path.join(home, 'src/cli/main.ts'), ...args],
        { cwd, env: { NODE_COMPILE_CACHE, ...env } },
        (error, stdout, stderr) => resolve({ status: error?.code ?? 0, output: stdout + stderr }),
      );
    });
  return { run, migrations };
}
