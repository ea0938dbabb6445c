// The user's functions, in the form in which the engine calls them.
import { describe, TurnFailure } from '../errors.ts';
import type { Outcome, StreamCode } from './engine.js';
import type { Handler, StreamOptions, StreamTurn } from './stream.ts';

export function codeOf(options: StreamOptions<unknown, unknown>, name: string): StreamCode {
  const { handle, fetchMissing, key, seq, id } = options;
  if ((key || seq || id) && (options.keyPath || options.seqPath || options.idPath)) {
    throw new TypeError(`The stream "${name}" has both functions and paths for its key, seq and id. Use one kind.`);
  }
  if ((seq || id) && !key) throw new TypeError(`The stream "${name}" has \`seq\` or \`id\`, so it needs \`key\` too.`);
  return {
    locate: key && ((event) => locate(options, JSON.parse(event))),
    handle: handle && ((turn, env, signal) => attempt(handle, JSON.parse(turn), env, signal)),
    fetchMissing:
      fetchMissing &&
      (async (key, fromSeq, toSeq, env) => JSON.stringify(await fetchMissing(key, { fromSeq, toSeq }, env)) ?? 'null'),
  };
}

/** A function that gives nothing shows as `null`, and one that the stream lacks does not show. */
function locate({ key, seq, id }: StreamOptions<unknown, unknown>, event: unknown): string {
  const read = (field: ((event: unknown) => unknown) | undefined): unknown => {
    const value = field && (field(event) ?? null);
    return typeof value === 'bigint' ? String(value) : value;
  };
  return JSON.stringify({ key: read(key), seq: read(seq), id: read(id) });
}

async function attempt(
  handle: Handler<unknown, unknown>,
  turn: StreamTurn,
  env: unknown,
  signal: AbortSignal,
): Promise<Outcome> {
  try {
    const handled = (await handle(turn, { env, signal })) ?? {};
    // Taking anything else for a success would drop, unseen, the statements or the reply that were meant.
    if (typeof handled !== 'object' || Object.keys(handled).some((it) => it !== 'statements' && it !== 'reply')) {
      throw new TypeError('`handle` must return { statements, reply }, one of the two, or nothing.');
    }
    return { reply: JSON.stringify(handled.reply), statements: checkedStatements(handled.statements) };
  } catch (error) {
    if (!signal.aborted) console.error(`inorder: turn ${turn.id} failed with ${withoutMessage(error)}`);
    const failure = error instanceof TurnFailure ? error : undefined;
    return { error: describe(error), retryAfterMs: failure?.retryAfterMs, permanent: failure?.permanent ?? false };
  }
}

/** The error's class and where it was thrown. Its message may quote a body, so only the turn's `lastError` has it. */
function withoutMessage(error: unknown): string {
  if (!(error instanceof Error)) return `a thrown ${typeof error}`;
  const frames = error.stack?.split('\n').slice(String(error.message).split('\n').length) ?? [];
  return [`${error.name} (see the turn's lastError)`, ...frames.filter((line) => /^ +at /.test(line))].join('\n');
}

export function checkedStatements(statements: readonly D1PreparedStatement[] = []): D1PreparedStatement[] {
  if (Array.isArray(statements) && statements.every((it) => typeof it?.bind === 'function' && 'raw' in it)) {
    return [...statements];
  }
  throw new TypeError('`statements` must be a list of what db.prepare(…).bind(…) gives. Do not call run() on them.');
}
