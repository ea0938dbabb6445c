// A stream as the user describes it, and as the user then calls it.
import type * as Api from '../generated/api.ts';
import type { CallOptions, Turn, TurnRecord } from '../types.ts';
import type { StreamSettings } from './settings.ts';

type Awaitable<Value> = Value | Promise<Value>;

/** Consecutive events of one key. `key` is the conversation's id without the stream's prefix. */
export type StreamTurn<Event = unknown, Reply = unknown> = Turn<Event, Reply> & { key: string };

/** What commits together with the cursor: exactly once. */
export interface Handled<Reply = unknown> {
  /** Prepared, and not yet run. They run in `turn.database`. If one fails, none has any effect and the attempt fails. */
  statements?: readonly D1PreparedStatement[];
  reply?: Reply;
}

/**
 * Handles one attempt at a turn, so whatever it does itself happens at least once. A throw fails
 * the attempt. `signal` aborts when the turn is cancelled, superseded or out of time.
 */
export type Handler<Event = unknown, Env = Cloudflare.Env, Reply = unknown> = (
  turn: StreamTurn<Event, Reply>,
  context: { env: Env; signal: AbortSignal },
  // biome-ignore lint/suspicious/noConfusingVoidType: a handler need not return anything.
) => Awaitable<Handled<Reply> | void>;

export interface StreamOptions<Event = unknown, Env = Cloudflare.Env, Reply = unknown> extends StreamSettings {
  /** What the ids of its conversations start with. By default, the stream's name and a colon. */
  prefix?: string;
  /** The queues whose messages are this stream's events. */
  queue?: string | readonly string[];
  /** Events with the same key are handled in order. */
  key?: (event: Event) => string | number | bigint;
  /** The sender's number for the event, counting by one within its key. Without it, events are stamped on arrival. */
  seq?: (event: Event) => number | bigint;
  /** Where there is no `seq`: events with the same id are duplicates. */
  id?: (event: Event) => string | number | bigint;
  /** A JSON Pointer, in place of `key`. */
  keyPath?: string;
  /** A JSON Pointer, in place of `seq`. */
  seqPath?: string;
  /** A JSON Pointer, in place of `id`. */
  idPath?: string;
  handle?: Handler<Event, Env, Reply>;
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
  statements?: readonly D1PreparedStatement[];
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
