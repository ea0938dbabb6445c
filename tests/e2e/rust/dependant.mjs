// Projects outside the checkout that depend on the crate, made by the steps in docs/rust.md.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { withLock } from '../../../scripts/lib/lock.mjs';
import { codeBlocks } from '../support/docs.mjs';
import { ROOT } from '../support/project.mjs';
import { ensureWorkerBuild, WORKER_BUILD, WORKER_BUILD_HELPERS } from './worker-build.mjs';

/** Always in one place, so that only what has changed is compiled again. */
const REPOSITORY = path.join(ROOT, 'target/dependants/inorder');
const WITHOUT_OPTIMISING = `
[package.metadata.wasm-pack.profile.release]
wasm-opt = false

[profile.release.package]
chat.opt-level = 0
inorder.opt-level = 0
`;
const CARGO_DOES_NOT_READ = /^(\..*|target|build|node_modules|bench|package|docs|e2e|.*\.(mjs|tsx?))$/;

export const SHELL_ENV = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|GIT_)/.test(name))),
  ...WORKER_BUILD_HELPERS,
  PATH: [path.dirname(process.execPath), path.dirname(WORKER_BUILD), process.env.PATH].join(path.delimiter),
  INORDER_CHECKOUT: REPOSITORY,
  // The checkout's own build has compiled the dependencies there.
  CARGO_TARGET_DIR: path.join(ROOT, 'target'),
  CLOUDFLARE_CF_FETCH_ENABLED: 'false',
  WRANGLER_SEND_METRICS: 'false',
};

export async function shell(script, cwd, env) {
  return (await promisify(execFile)('sh', ['-ec', script], { cwd, env: { ...SHELL_ENV, ...env } })).stdout;
}

/** The one fenced block of a page that holds `text`. */
export function codeBlock(text, page = 'docs/rust.md') {
  const found = codeBlocks(page).filter((code) => code.includes(text));
  assert.equal(found.length, 1, `blocks of ${page} with ${text}`);
  return found[0];
}

/** One of them needs serde_json. With the same dependencies, all of them share one build of the crate. */
const FROM_GIT = `${codeBlock('--git')}cargo add serde_json --features raw_value\n`;

/**
 * Writes the page's four files with `source` as src/lib.rs, and any `more`, runs `install`, copies the migrations and builds.
 * Gives the folder, which the caller removes, and the options that start the harness on it.
 */
export async function buildDependant({ source, more, install = FROM_GIT }) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'inorder-dependant-'));
  const files = {
    'Cargo.toml': codeBlock('# Cargo.toml') + WITHOUT_OPTIMISING,
    // So that wasm-bindgen is of the version that is installed.
    'Cargo.lock': fs.readFileSync(path.join(ROOT, 'Cargo.lock')),
    'wrangler.toml': codeBlock('# wrangler.toml'),
    'migrations/0002_rooms.sql': codeBlock('-- migrations/0002_rooms.sql'),
    'src/lib.rs': source,
    ...more,
  };
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
    fs.writeFileSync(path.join(dir, name), content);
  }
  const remove = () => fs.rmSync(dir, { recursive: true, force: true });
  try {
    await ensureWorkerBuild();
    await usingCache(dir, async () => {
      await commitWorkingTree();
      await shell(`${install}${codeBlock('cargo metadata')}worker-build --release`, dir);
    });
  } catch (error) {
    remove();
    throw error;
  }
  return { dir, remove, options: harnessOptions(dir) };
}

/**
 * Cargo takes every dependant for one crate, and writes its Wasm to one path. So they build one at a time, and the
 * source in `dir` is made newer than the last build, or cargo would keep another dependant's Wasm.
 */
export function usingCache(dir, work) {
  return withLock('dependant build', () => {
    const now = new Date();
    fs.utimesSync(path.join(dir, 'src/lib.rs'), now, now);
    return work();
  });
}

export const harnessOptions = (dir) => ({
  delivery: 'pull',
  config: path.join(dir, 'wrangler.toml'),
  buildDir: path.join(dir, 'build'),
  migrationDirs: [path.join(dir, 'migrations')],
});

/** A repository of the files as they are now. The same files give the same commit, which cargo has cached. */
async function commitWorkingTree() {
  fs.rmSync(REPOSITORY, { recursive: true, force: true });
  const filter = (source) => !CARGO_DOES_NOT_READ.test(path.basename(source));
  for (const name of fs.readdirSync(ROOT).filter(filter)) {
    fs.cpSync(path.join(ROOT, name), path.join(REPOSITORY, name), { recursive: true, filter });
  }
  const date = '2020-01-01T00:00:00Z';
  const commit = 'git -c user.name=test -c user.email=test@example.com commit --quiet --message snapshot';
  await shell(`git init --quiet && git add --all && ${commit}`, REPOSITORY, {
    GIT_CONFIG_GLOBAL: os.devNull,
    GIT_AUTHOR_DATE: date,
    GIT_COMMITTER_DATE: date,
  });
}
