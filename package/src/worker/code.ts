// The user's functions, in the form in which the engine calls them.
import { describe, TurnFailure } from '../errors.ts';
import type { Outcome, StreamCode } from './engine.js';
import { hasLongNumber, parseExact, stringifyExact, takingLongNumbers } from './exact.ts';
import { emit, FollowUp, prepared, preparedList } from './statements.ts';
import type { Handler, StreamOptions, StreamTurn } from './stream.ts';
import { inSpan } from './tracing.ts';

type Options = StreamOptions<unknown, unknown>;

export function codeOf(options: Options, name: string): StreamCode {
  const { apply, handle, reset, fetchMissing, startAfter } = options;
  return {
    hasSeq: Boolean(options.seq),
    hasOrder: Boolean(options.orderBy),
    locate: options.key && ((event) => locate(options, parseExact(event))),
    handle: handle && ((turn, env, signal) => attempt(handle, turn, env, signal)),
    apply:
      apply &&
      ((event, key, seq, stale, replay, binding) => {
        const db = hasLongNumber(event) ? takingLongNumbers(binding) : binding;
        return toSql('apply', name, db, () => apply(parseExact(event), { db, key, seq, stale, replay, emit }));
      }),
    reset: reset && ((key, db) => toSql('reset', name, db, () => reset(key, { db }))),
    fetchMissing:
      fetchMissing &&
      (async (key, fromSeq, toSeq, env) => stringifyExact(await fetchMissing(key, { fromSeq, toSeq }, env), 'events')),
    startAfter: startAfter && (async (key, env) => asSeq(await startAfter(key, env))),
  };
}

/** A function that gives nothing shows as `null`, and one that the stream lacks does not show. */
function locate({ key, seq, id, orderBy }: Options, event: unknown): string {
  const read = (field: ((event: unknown) => unknown) | undefined): unknown => field && (field(event) ?? null);
  return stringifyExact({ key: read(key), seq: read(seq), id: read(id), orderBy: read(orderBy) }, 'what they gave');
}

function asSeq(given: unknown): number | undefined {
  if (given === undefined || given === null) return undefined;
  const seq = /^\d+$/.test(String(given)) ? Number(given) : Number.NaN;
  if (Number.isSafeInteger(seq)) return seq;
  throw new TypeError('`startAfter` must give a whole number from 0 up, or nothing for a new key.');
}

/** Calls `apply` or `reset`. */
function toSql(role: string, stream: string, db: D1Database, call: () => unknown): Outcome {
  try {
    const given = call() ?? [];
    if (given instanceof Promise) given.catch(() => {});
    const list = Array.isArray(given) ? given : [given];
    return succeeded(list, (it) => {
      const statement = prepared(it, db);
      if (statement) return statement;
      throw new TypeError(
        `\`${role}\` must give a statement, a list of them, or nothing, and cannot be async. ` +
          'Do not run the statements. For work that must be awaited, use `handle` in place of `apply`.',
      );
    });
  } catch (error) {
    return failed(`\`${role}\` of the stream ${stream}`, error);
  }
}

async function attempt(
  handle: Handler<unknown, unknown>,
  text: string,
  bindings: unknown,
  signal: AbortSignal,
): Promise<Outcome> {
  const turn = parseExact<StreamTurn>(text);
  try {
    const binding: D1Database = Object(bindings)[turn.database];
    const db = hasLongNumber(text) ? takingLongNumbers(binding) : binding;
    const env = db === binding ? bindings : { ...Object(bindings), [turn.database]: db };
    const attributes = {
      'inorder.stream': turn.stream,
      'inorder.turn.attempt': turn.attempt,
      'messaging.batch.message_count': turn.messages.length,
    };
    const handled = await inSpan('inorder turn', attributes, async () => handle(turn, { env, db, signal, emit }));
    const { statements = [], reply } = checkedResult(handled ?? {});
    const outcome = succeeded(Array.isArray(statements) ? statements : [undefined], (it) => preparedList([it], db));
    return { ...outcome, reply: reply === undefined ? undefined : stringifyExact(reply, 'reply') };
  } catch (error) {
    return failed(signal.aborted ? undefined : `turn ${turn.id}`, error);
  }
}

/** Taking anything else for a success would drop, unseen, the statements, the reply or the failure that was meant. */
function checkedResult(handled: unknown): { statements?: unknown; reply?: unknown } {
  const isPlain = Object.prototype.toString.call(handled) === '[object Object]' && !(handled instanceof Response);
  const isKnown = (name: string): boolean => name === 'statements' || name === 'reply';
  if (isPlain && !(handled instanceof FollowUp) && Object.keys(Object(handled)).every(isKnown)) return Object(handled);
  throw new TypeError('`handle` must return { statements, reply }, one of the two, or nothing. To fail, throw.');
}

function succeeded(list: unknown[], prepare: (given: unknown) => D1PreparedStatement | D1PreparedStatement[]): Outcome {
  const followUps = list.filter((it) => it instanceof FollowUp);
  return {
    statements: list.filter((it) => !(it instanceof FollowUp)).flatMap(prepare),
    emitted: followUps.length > 0 ? `[${followUps.join(',')}]` : undefined,
  };
}

/** It is logged under `what`, if that is given. */
function failed(what: string | undefined, error: unknown): Outcome {
  if (what) console.error(`inorder: ${what} failed with ${forLog(error)}`);
  const failure = error instanceof TurnFailure ? error : undefined;
  return { error: describe(error), retryAfterMs: failure?.retryAfterMs, permanent: failure?.permanent ?? false };
}

/** The error's class and where it was thrown. Its message may quote a body, so a deployed Worker never logs that. */
function forLog(error: unknown): string {
  if (!(error instanceof Error)) return isLocal() ? describe(error) : `a thrown ${typeof error}`;
  const frames = error.stack?.split('\n').slice(String(error.message).split('\n').length) ?? [];
  const heading = isLocal() ? `${error.name}: ${error.message}` : `${error.name} (see the turn's lastError)`;
  return [heading, ...frames.filter((line) => /^ +at /.test(line))].join('\n');
}

declare const process: { env: { NODE_ENV?: string } };

/** Wrangler and Vite write the value in as they bundle. With any other bundler there may be no `process`. */
function isLocal(): boolean {
  try {
    return ['development', 'test'].includes(process.env.NODE_ENV ?? '');
  } catch {
    return false;
  }
}
