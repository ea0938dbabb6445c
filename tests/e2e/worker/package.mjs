// The packed npm package, installed in projects outside the checkout.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { copyCheckout, ROOT, run, SHELL_ENV } from '../client/support.mjs';

/** A folder that is removed when the test file ends. */
export function scratchDir() {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'inorder-package-'));
  process.on('exit', () => fs.rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Gives the tarball's path. */
export async function pack() {
  const checkout = copyCheckout();
  const cwd = scratchDir();
  try {
    const name = await run('npm', ['pack', '--silent', path.join(checkout, 'package')], { cwd, env: SHELL_ENV });
    return path.join(cwd, name.trim());
  } finally {
    fs.rmSync(path.dirname(checkout), { recursive: true });
  }
}

/** Lends `project` the checkout's copy of a tool, which saves downloading the runtime again. */
export function lend(project, ...packages) {
  for (const name of packages) {
    const source = path.join(ROOT, 'node_modules', name);
    const target = path.join(project, 'node_modules', name);
    if (fs.existsSync(target)) continue;
    fs.mkdirSync(path.dirname(target), { recursive: true });
    fs.symlinkSync(source, target);
    const { bin = {} } = JSON.parse(fs.readFileSync(path.join(source, 'package.json'), 'utf8'));
    for (const [command, file] of Object.entries(bin)) {
      fs.symlinkSync(path.join(source, file), path.join(project, 'node_modules/.bin', command));
    }
  }
}
