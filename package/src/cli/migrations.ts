// Places inorder's D1 migrations among a project's own.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { Failure } from './failure.ts';
import type { Database } from './plan.ts';

const SHIPPED = fileURLToPath(new URL('../../migrations/producer', import.meta.url));

export interface Migration {
  file: string;
  sql: string;
}

export const folderOf = (project: string, database: Database): string =>
  path.join(path.isAbsolute(database.migrations_dir ?? '') ? '' : project, database.migrations_dir ?? 'migrations');

export function hasAnyMigration(folder: string): boolean {
  return lacking(sqlFilesIn(folder)).length < sqlFilesIn(SHIPPED).length;
}

/** The migrations that the database's folder lacks, numbered after those that it has. */
export function newMigrations(project: string, database: Database): Migration[] {
  const folder = folderOf(project, database);
  const present = sqlFilesIn(folder);
  const numbers = present.map(({ file }) => /^\d+/.exec(file)?.[0] ?? '');
  const highest = numbers.reduce((a, b) => (b && BigInt(b) >= BigInt(a) ? b : a), '0000');
  return lacking(present).map(({ file, sql }, index) => {
    const number = String(BigInt(highest) + BigInt(index + 1)).padStart(highest.length, '0');
    return { file: path.join(folder, fileName(database, `${number}_${labelOf(file)}`)), sql };
  });
}

/** A copy is known by its name, whatever its number, or else by its text, however it is spaced. */
function lacking(present: Migration[]): Migration[] {
  const squeezed = (sql: string) => sql.replace(/\s/g, '');
  const names = new Set(present.map(({ file }) => nameOf(file)));
  const texts = new Set(present.map(({ sql }) => squeezed(sql)));
  return sqlFilesIn(SHIPPED).filter(({ file, sql }) => !names.has(labelOf(file)) && !texts.has(squeezed(sql)));
}

/** `0003_orders.sql` and `0003_orders/migration.sql` are both `orders`. */
function nameOf(file: string): string {
  return file.replace(/^\d+_|[/\\].*|\.sql$/g, '');
}

function labelOf(shippedFile: string): string {
  return nameOf(shippedFile).replace(/^(?!inorder)/, 'inorder_');
}

/** Some ORMs keep each migration in a folder of its own, which `migrations_pattern` describes. */
function fileName({ migrations_dir = '', migrations_pattern }: Database, name: string): string {
  const pattern = migrations_pattern ? path.posix.relative(migrations_dir, migrations_pattern) : '*.sql';
  if (/^(\*\*\/)?\*\.sql$/.test(pattern)) return `${name}.sql`;
  const inner = /^\*\*?\/([\w-]+|\*)\.sql$/.exec(pattern)?.[1];
  if (inner) return path.join(name, `${inner.replace('*', 'migration')}.sql`);
  throw new Failure(
    `init cannot name a file to match the migrations_pattern "${migrations_pattern}". ` +
      `Copy the files in ${SHIPPED} into ${migrations_dir} yourself, in order, and run init again.`,
  );
}

function sqlFilesIn(folder: string): Migration[] {
  if (!fs.existsSync(folder)) return [];
  const files = fs.readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.sql'));
  return files.sort().map((file) => ({ file, sql: fs.readFileSync(path.join(folder, file), 'utf8') }));
}
