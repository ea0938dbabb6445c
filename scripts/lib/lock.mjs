// A lock between processes, so that two scripts can start at once in one checkout.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inProject, step } from './shell.mjs';

const POLL_MS = 100;
const POLLS_BEFORE_SAYING_SO = 10;

/**
 * Runs `work` once no other process holds the lock called `name`.
 * @template T
 * @param {string} name
 * @param {() => Promise<T>} work
 */
export async function withLock(name, work) {
  const lock = inProject('.tools/locks', name);
  for (let polls = 0; !tryLock(lock); polls++) {
    if (polls === POLLS_BEFORE_SAYING_SO) step(`Waiting for another ${name} to finish (it holds ${lock})`);
    await sleep(POLL_MS);
  }
  try {
    return await work();
  } finally {
    unlock(lock);
  }
}

/**
 * A lock is a folder with one file, named for the holder's process id. A rename replaces only an empty
 * folder, and a dead holder is removed by its own name, so two takers cannot both win.
 * @param {string} lock
 */
export function tryLock(lock) {
  fs.mkdirSync(lock, { recursive: true });
  for (const holder of fs.readdirSync(lock)) {
    if (isAlive(Number(holder))) return false;
    fs.rmSync(path.join(lock, holder), { force: true });
  }
  const claim = fs.mkdtempSync(`${lock}-`);
  fs.writeFileSync(path.join(claim, String(process.pid)), '');
  try {
    fs.renameSync(claim, lock);
    return true;
  } catch (error) {
    fs.rmSync(claim, { recursive: true });
    if (['ENOTEMPTY', 'EEXIST'].includes(/** @type {NodeJS.ErrnoException} */ (error).code ?? '')) return false;
    throw error;
  }
}

/** @param {string} lock */
export function unlock(lock) {
  fs.rmSync(path.join(lock, String(process.pid)), { force: true });
}

/** @param {number} pid */
function isAlive(pid) {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return /** @type {NodeJS.ErrnoException} */ (error).code === 'EPERM';
  }
}
