// The little of D1 that is used here, so that the package needs no platform types.

export interface Database<Statement, Result> {
  prepare(sql: string): { bind(...values: unknown[]): Statement };
  batch(statements: NoInfer<Statement>[]): Promise<Result[]>;
}

export interface Query {
  sql: string;
  values: unknown[];
}

export function prepare<Statement>(db: Pick<Database<Statement, unknown>, 'prepare'>, query: Query): Statement {
  return db.prepare(query.sql).bind(...query.values);
}

/** D1 tells which constraint aborted a batch only in its message, which a query builder may wrap. */
export function failedWith(error: unknown, text: string): boolean {
  return error instanceof Error && (error.message.includes(text) || failedWith(error.cause, text));
}
