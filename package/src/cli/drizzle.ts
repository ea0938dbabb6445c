// drizzle-kit numbers its next migration by its journal, and not by the files that are there. So inorder's
// migrations go in the journal too, as `drizzle-kit generate --custom` would put them.
import fs from 'node:fs';
import path from 'node:path';

interface Journal {
  entries: { idx: number; version: string; when: number; tag: string; breakpoints: boolean }[];
}

/** Does nothing unless drizzle-kit writes to the folder that `migration` is in. */
export function noteInJournal(project: string, migration: string): void {
  const folder = path.dirname(migration);
  const file = path.join(folder, 'meta/_journal.json');
  const hasJournal = fs.existsSync(file);
  if (!hasJournal && !isDrizzlesFolder(project, folder)) return;

  const journal: Journal = hasJournal
    ? JSON.parse(fs.readFileSync(file, 'utf8'))
    : { version: '7', dialect: 'sqlite', entries: [] };
  const tag = path.basename(migration, '.sql');
  const when = Math.max(Date.now(), (journal.entries.at(-1)?.when ?? 0) + 1);
  journal.entries.push({ idx: Number.parseInt(tag, 10), version: '6', when, tag, breakpoints: false });
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, JSON.stringify(journal, null, 2));
}

function isDrizzlesFolder(project: string, folder: string): boolean {
  const config = fs.readdirSync(project).find((name) => name.startsWith('drizzle.config.'));
  if (!config) return false;
  const out = /\bout['"]?\s*:\s*['"`](.+?)['"`]/.exec(fs.readFileSync(path.join(project, config), 'utf8'))?.[1];
  return path.resolve(project, out ?? 'drizzle') === path.resolve(folder);
}
