// A stream as the user describes it, and as the user then calls it.
import type * as Api from '../generated/api.ts';
import type { CallOptions, Turn, TurnRecord } from '../types.ts';
import type { StreamSettings } from './settings.ts';
import type { Emit, FollowUp, Statement } from './statements.ts';

type Awaitable<Value> = Value | Promise<Value>;

/** Consecutive events of one key. `key` is the conversation's id without the stream's prefix. */
export type StreamTurn<Event = unknown, Reply = unknown> = Turn<Event, Reply> & { key: string };

/** What commits together with the cursor: exactly once. */
export interface Handled<Reply = unknown> {
  /** They run in `db`. If one fails, none has any effect and the attempt fails. */
  statements?: readonly (Statement | FollowUp)[];
  reply?: Reply;
}

// biome-ignore lint/suspicious/noConfusingVoidType: a function need not return anything.
type OneOrMany<Item> = Item | readonly Item[] | null | void;

export interface ApplyContext {
  /** The database of this key. A statement that was prepared on another is refused. */
  db: D1Database;
  key: string;
  seq: number;
  /** With `onStale: 'deliver'`: an event that sorts after this one has been applied. */
  stale: boolean;
  /** It has been applied before, as in a rebuild. */
  replay: boolean;
  emit: Emit;
}

/**
 * Turns an event into SQL. It may be called more than once for an event, and must do nothing else. Its statements
 * take effect once, in order, in the transaction that moves the cursor.
 */
export type Apply<Event = unknown> = (event: Event, context: ApplyContext) => OneOrMany<Statement | FollowUp>;

type OrderValue = number | bigint | string | Date;

/**
 * Handles one attempt at a turn, so whatever it does itself happens at least once. A throw fails
 * the attempt. `signal` aborts when the turn is cancelled, superseded or out of time.
 */
export type Handler<Event = unknown, Env = Cloudflare.Env, Reply = unknown> = (
  turn: StreamTurn<Event, Reply>,
  context: { env: Env; db: D1Database; signal: AbortSignal; emit: Emit },
  // biome-ignore lint/suspicious/noConfusingVoidType: a handler need not return anything.
) => Awaitable<Handled<Reply> | void>;

export interface StreamOptions<Event = unknown, Env = Cloudflare.Env, Reply = unknown> extends StreamSettings {
  /** What the ids of its conversations start with. By default, the stream's name and a colon. */
  prefix?: string;
  /** The queues whose messages are this stream's events. Streams that share one each get every event. */
  queue?: string | readonly string[];
  /** Events with the same key are handled in order. */
  key?: (event: Event) => string | number | bigint;
  /** The sender's number for the event, counting by one within its key. Without it, events are stamped on arrival. */
  seq?: (event: Event) => number | bigint;
  /** In place of `seq`: what the events of a key are sorted by, such as a time. A list breaks ties. */
  orderBy?: (event: Event) => OrderValue | readonly OrderValue[];
  /** Where there is no `seq`: events with the same id are duplicates. */
  id?: (event: Event) => string | number | bigint;
  /** A JSON Pointer, in place of `key`. */
  keyPath?: string;
  /** A JSON Pointer, in place of `seq`. */
  seqPath?: string;
  /** A JSON Pointer, in place of `id`. */
  idPath?: string;
  /** A JSON Pointer or a list of them, in place of `orderBy`. */
  orderByPath?: string | readonly string[];
  /** For events that only become SQL. */
  apply?: Apply<Event>;
  /** In place of `apply`, for work that must be awaited. */
  handle?: Handler<Event, Env, Reply>;
  /** Gives the statements that remove what the stream has written for a key. A stream with it can be rebuilt. */
  reset?: (key: string, context: { db: D1Database }) => OneOrMany<Statement>;
  /** For a queue that is already live: the last seq that your own tables hold for a key, or nothing if it is new. */
  startAfter?: (key: string, env: Env) => Awaitable<number | bigint | null | undefined>;
  /** In place of `handle`: the service binding that turns are posted to. */
  handlerBinding?: string;
  /** In place of `handle`: turns wait to be claimed. */
  pull?: boolean;
  /** Gives the events that have not arrived, or those of them that it can find. Both ends are included. */
  fetchMissing?: (key: string, range: { fromSeq: number; toSeq: number }, env: Env) => Awaitable<readonly Event[]>;
  /** In place of `fetchMissing`: the service binding that is asked for missing seqs. */
  gapSource?: string;
}

export interface AppendOptions {
  /** Commit with the event, or not at all. They are left out if the event is a duplicate. */
  statements?: readonly Statement[];
  /** Makes it safe to append again. Where the stream has `seq` or `id`, that does it, and this is not used. */
  idempotencyKey?: string;
  /** Appends only if the conversation's head is still this, which is 0 for a new one. Not where the stream has `seq`. */
  expectedSeq?: number;
}

/** Calls in process, which need no token. A refusal is an `InorderError`. */
export interface Stream<Event = unknown, Env = Cloudflare.Env, Reply = unknown> {
  /** Stores an event, with the number that `seq` gives or else with the next one. It is tried once. */
  append(env: Env, key: string, event: Event, options?: AppendOptions): Promise<Api.Receipt>;
  /** The binding of the database that the key is in, where its statements run. Of use where `bindings.db` lists several. */
  database(env: Env, key: string): Promise<string>;
  /** The turn that applied or gave up `seq`, as soon as there is one, or null after `waitMs`. */
  reply(
    env: Env,
    key: string,
    seq: number,
    options?: CallOptions & { waitMs?: number },
  ): Promise<TurnRecord<Reply> | null>;
  /** Gives up the current turn unless it has committed, and aborts its `signal`. */
  cancel(
    env: Env,
    key: string,
    options?: CallOptions & { dropBacklog?: boolean },
  ): Promise<{ turnId: string | null; dropped: number }>;
}

/** Gives a stream its types. They are not checked at run time. */
export function stream<Event = unknown, Env = Cloudflare.Env, Reply = unknown>(
  options: StreamOptions<Event, Env, Reply>,
): StreamOptions<Event, Env, Reply> {
  return options;
}
