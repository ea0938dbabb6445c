// What has to be in place before any TypeScript can run: a recent Node and the npm packages.
import fs from 'node:fs';
import path from 'node:path';
import { Failure, inProject, probe, run, step, which } from './shell.mjs';

const NODE_DIR = inProject('.tools/node');
// A folder of its own, so that putting it on the PATH shadows nothing but node.
const NODE_LINK = inProject('.tools/node-bin/node');

/**
 * Wrangler needs 22.19. Node runs TypeScript there too, and from 24 on.
 * @param {string | null} version
 */
function isRecent(version) {
  const [major = 0, minor = 0] = (version ?? '').replace('v', '').split('.').map(Number);
  return major >= 24 || (major === 22 && minor >= 19);
}

/** The path of a recent enough Node: this one, or one installed into .tools/. */
export async function ensureNode() {
  if (isRecent(process.version)) return process.execPath;
  if (isRecent(probe(NODE_LINK, ['--version']))) return NODE_LINK;

  step(`Installing Node 22 into .tools/ (Wrangler needs 22.19, and this is ${process.version})`);
  for (const install of which('micromamba') ? [nodeFromConda, nodeFromNpm] : [nodeFromNpm]) {
    fs.rmSync(NODE_DIR, { recursive: true, force: true });
    const node = await install().catch((error) => console.error(error.message));
    if (!node || !isRecent(probe(node, ['--version']))) continue;
    const links = path.dirname(NODE_LINK);
    fs.rmSync(links, { recursive: true, force: true });
    fs.mkdirSync(links);
    fs.symlinkSync(path.relative(links, node), NODE_LINK);
    return NODE_LINK;
  }
  throw new Failure('Could not install Node. Install Node 22.19 or later yourself, and run this again.');
}

async function nodeFromConda() {
  const args = ['create', '--yes', '--prefix', NODE_DIR, '--channel', 'conda-forge', 'nodejs>=22.19,<23'];
  await run('micromamba', args, { quiet: true });
  return path.join(NODE_DIR, 'bin/node');
}

async function nodeFromNpm() {
  // The package's install script fetches the binary, and newer npm runs only the scripts that are allowed.
  const manifest = { private: true, dependencies: { node: '^22.19.0' }, allowScripts: { node: true } };
  fs.mkdirSync(NODE_DIR, { recursive: true });
  fs.writeFileSync(path.join(NODE_DIR, 'package.json'), JSON.stringify(manifest));
  await run('npm', ['install', '--prefix', NODE_DIR], { cwd: NODE_DIR, quiet: true });
  return path.join(NODE_DIR, 'node_modules/node/bin/node');
}

/** Installs the packages, unless node_modules already holds what the lock file names. */
export async function ensurePackages() {
  const wanted = packagesIn('package-lock.json');
  // npm writes this file last, so an interrupted install has none.
  const installed = packagesIn('node_modules/.package-lock.json');
  const isCurrent = Object.entries(wanted).every(
    ([location, { version, optional }]) => location === '' || optional || installed[location]?.version === version,
  );
  if (isCurrent) return;
  step('Installing npm packages');
  await run('npm', ['ci', '--include=dev', '--include=optional', '--no-audit', '--no-fund'], { quiet: true });
}

/**
 * @param {string} lockFile
 * @returns {Record<string, { version?: string, optional?: boolean }>}
 */
function packagesIn(lockFile) {
  const file = inProject(lockFile);
  return fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, 'utf8')).packages : {};
}
