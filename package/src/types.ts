// The generated wire types, with the application's own types for bodies and replies.
import type * as Api from './generated/api.ts';

type With<Base, Fields> = Omit<Base, keyof Fields> & Fields;

/** A message on its way in. */
export type Envelope<Body = unknown> = With<Api.Envelope, { body: Body }>;

/** A stored message. */
export type Message<Body = unknown> = With<Api.Message, { body: Body }>;

/** A message as a handler gets it. */
export type TurnMessage<Body = unknown> = With<Api.TurnMessage, { body: Body }>;

/** An earlier turn of the same conversation. */
export type PastTurn<Body = unknown, Reply = unknown> = With<
  Api.PastTurn,
  { messages: TurnMessage<Body>[]; reply: Reply | null }
>;

/** One attempt at a run of consecutive messages of one conversation. */
export type Turn<Body = unknown, Reply = unknown> = With<
  Api.Turn,
  { messages: TurnMessage<Body>[]; history: PastTurn<Body, Reply>[]; reply?: Reply }
>;

/** What is on record of a turn. */
export type TurnRecord<Reply = unknown> = With<Api.TurnRecord, { reply: Reply | null }>;

/** What names one attempt at a turn. A `Turn` will do. */
export type Attempt = Pick<Api.Turn, 'id' | 'token'>;

export interface CallOptions {
  /** Abandons the call. A write may have landed all the same. */
  signal?: AbortSignal | undefined;
}

/** A list that fetches its pages as you go through it. */
export interface Listing<Item> extends AsyncIterable<Item> {
  /** Reads every page. */
  toArray(): Promise<Item[]>;
}
