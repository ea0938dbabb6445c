// What the user's code gives to be committed: D1's statements, the queries of Drizzle and Kysely, and follow-ups.
import { asParameter, stringifyExact } from './exact.ts';
import type { Duration } from './settings.ts';

type Compiled = { sql: string } & ({ params: readonly unknown[] } | { parameters: readonly unknown[] });

/** Prepared or built, and not yet run. The other forms are those of Drizzle and Kysely. */
export type Statement =
  | D1PreparedStatement
  | Compiled
  | { toSQL(): Compiled }
  | { getQuery(): Compiled }
  | { toQuery(dialect: never): Compiled }
  | { compile(): Compiled };

/** What `emit` gives. It does nothing unless it is returned among the statements. */
export class FollowUp {
  readonly #json: string;

  constructor(stream: string, key: string | number | bigint, event: unknown, { delay }: { delay?: Duration } = {}) {
    if (!['string', 'number', 'bigint'].includes(typeof key)) throw new TypeError('`emit` needs a key.');
    const fields = { stream, key: String(key), event: event ?? null, delay: delay?.toString() };
    this.#json = stringifyExact(fields, 'emit');
  }

  /** As the engine reads it. */
  toString(): string {
    return this.#json;
  }
}

/** The event joins `stream` exactly once if the statements around it commit, and never if they do not. */
export type Emit = (...args: ConstructorParameters<typeof FollowUp>) => FollowUp;

export const emit: Emit = (...args) => new FollowUp(...args);

export function isPrepared(given: unknown): given is D1PreparedStatement {
  return typeof Object(given).bind === 'function' && 'raw' in Object(given);
}

/** Gives `undefined` for what is no statement. */
export function prepared(given: unknown, db: D1Database): D1PreparedStatement | undefined {
  if (isPrepared(given)) return given;
  const query = Object(given);
  const compiled = query.toSQL?.() ?? query.getQuery?.() ?? query.toQuery?.(SQLITE) ?? query.compile?.() ?? query;
  const values: unknown = compiled.params ?? compiled.parameters;
  if (typeof compiled.sql !== 'string' || !Array.isArray(values)) return undefined;
  // A query of Drizzle knows the binding that it was made for. The engine refuses it if that is not the key's.
  const home: D1Database = query.session?.client?.prepare ? query.session.client : db;
  return home.prepare(compiled.sql).bind(...values.map(asParameter));
}

export function preparedList(list: unknown, db: D1Database): D1PreparedStatement[] {
  const statements = Array.isArray(list) ? list.map((given) => prepared(given, db)) : [undefined];
  if (statements.every((it) => it !== undefined)) return statements;
  throw new TypeError(
    '`statements` must be a list of what db.prepare(…).bind(…) gives, or of queries of Drizzle or Kysely. ' +
      'Do not run or await them.',
  );
}

/** What Drizzle's raw `sql` needs to know of a dialect. */
const SQLITE = {
  casing: { getColumnCasing: (column: { name: string }): string => column.name },
  escapeName: (name: string): string => `"${name.replaceAll('"', '""')}"`,
  escapeString: (text: string): string => `'${text.replaceAll("'", "''")}'`,
  escapeParam: (): string => '?',
};
