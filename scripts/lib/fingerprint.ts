import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { ROOT } from './shell.mjs';

/** A hash of `facts` and of every file at or under `paths`. It goes by content, so a checkout does not change it. */
export function fingerprint(paths: string[], facts: unknown = null): string {
  const hash = createHash('sha256').update(JSON.stringify(facts));
  for (const file of [...new Set(paths.flatMap(filesAt))].sort()) {
    const content = fs.readFileSync(file);
    hash.update(`${path.relative(ROOT, file)}\0${content.length}\0`).update(content);
  }
  return hash.digest('hex');
}

/** The fingerprint kept in `file`, if there is one. */
export function savedFingerprint(file: string): string | undefined {
  return fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : undefined;
}

function filesAt(location: string): string[] {
  const stats = fs.statSync(location, { throwIfNoEntry: false });
  if (!stats) return [];
  return stats.isDirectory()
    ? fs.readdirSync(location).flatMap((name) => filesAt(path.join(location, name)))
    : [location];
}
