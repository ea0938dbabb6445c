// The packed npm package, installed in projects outside the checkout.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fingerprint, savedFingerprint } from '../../../scripts/lib/fingerprint.ts';
import { withLock } from '../../../scripts/lib/lock.mjs';
import { copyCheckout, ROOT, run, SHELL_ENV } from '../client/support.mjs';

/** A folder that is removed when the test file ends. */
export function scratchDir() {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'inorder-package-'));
  process.on('exit', () => fs.rmSync(dir, { recursive: true, force: true }));
  return dir;
}

const PACKED = path.join(ROOT, '.tools/packed');
const PACKED_FROM = [
  'package/src',
  'package/sql',
  'package/package.json',
  'package/prepare.mjs',
  'build',
  'migrations',
];

/** Gives the tarball's path. The test files share it, for as long as its sources stay the same. */
export const pack = () =>
  withLock('pack', async () => {
    const [wanted, note] = [fingerprint(PACKED_FROM.map((it) => path.join(ROOT, it))), path.join(PACKED, 'from')];
    if (savedFingerprint(note) !== wanted) {
      fs.rmSync(PACKED, { recursive: true, force: true });
      fs.mkdirSync(PACKED, { recursive: true });
      const checkout = copyCheckout();
      try {
        await run('npm', ['pack', '--silent', path.join(checkout, 'package')], { cwd: PACKED, env: SHELL_ENV });
      } finally {
        fs.rmSync(path.dirname(checkout), { recursive: true });
      }
      fs.writeFileSync(note, wanted);
    }
    return fs.globSync(path.join(PACKED, '*.tgz'))[0];
  });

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
