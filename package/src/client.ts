import type * as Api from './generated/api.ts';
import { CLAIM_WAIT_MS } from './generated/limits.ts';
import type { TurnHandler } from './handling.ts';
import { Operator } from './operator.ts';
import { type WorkOptions, work } from './pull.ts';
import { handleAndSend } from './push.ts';
import type { IncomingRequest, Trust } from './signed.ts';
import { type Call, type ClientOptions, conversationPath, encodeQuery, itemPath, Transport } from './transport.ts';
import type { Attempt, CallOptions, Envelope, Listing, Message, Turn, TurnRecord } from './types.ts';
import {
  type Compose,
  type HeldLock,
  type LockOptions,
  type OptimisticOptions,
  optimistic,
  withLock,
} from './writers.ts';

/** A client for one installation. `Body` types its messages and `Reply` its handlers' replies. */
export class Inorder<Body = unknown, Reply = unknown> extends Operator<Reply> {
  readonly #transport: Transport;

  constructor(options: ClientOptions) {
    const transport = new Transport(options);
    super(transport);
    this.#transport = transport;
  }

  /**
   * Appends a message, once. An envelope with no `seq` and no `idempotencyKey` is given a random
   * key, which makes this call's retries safe. Give your own to make your own retries safe too.
   */
  async append(envelope: Envelope<Body>, options: CallOptions = {}): Promise<Api.Receipt> {
    const receipt = await this.#post<Api.Receipt>('/v1/messages', keyed(envelope), options);
    return asFirstSent(receipt, envelope);
  }

  /** Appends up to 1,000 messages, all or none, stamped in array order. It retries as `append`. */
  async appendBatch(envelopes: Envelope<Body>[], options: CallOptions = {}): Promise<Api.Receipt[]> {
    if (envelopes.length === 0) return [];
    const batch = { messages: envelopes.map(keyed) };
    const { results } = await this.#post<Api.BatchReceipt>('/v1/messages/batch', batch, options);
    return results.map((receipt, index) => asFirstSent(receipt, envelopes[index]));
  }

  /**
   * Appends an event in its sender's own shape, to a stream that has a `keyPath`. It is not retried,
   * since only the stream's `seqPath` or `idPath` can make a second copy harmless.
   */
  async appendEvent(stream: string, event: Body, options: CallOptions = {}): Promise<Api.Receipt> {
    return this.request('POST', itemPath('streams', stream, '/messages'), event, options);
  }

  /**
   * Reads the history, has `compose` make the bodies to append, and appends them all if nobody
   * else wrote meanwhile. Otherwise it starts again, at most twice, and then throws
   * `conversation_changed`.
   */
  optimistic(conversationId: string, compose: Compose<Body>, options: OptimisticOptions = {}): Promise<Api.Receipt[]> {
    return optimistic(this, conversationId, compose, options);
  }

  /**
   * Runs `job` as the conversation's only writer: it takes the lock, renews it, and releases it
   * however the job ends. Throws `conversation_locked` if another holds it.
   */
  withLock<Result>(
    conversationId: string,
    job: (lock: HeldLock<Body>) => Result | Promise<Result>,
    options: LockOptions = {},
  ): Promise<Result> {
    return withLock(this, conversationId, job, options);
  }

  /** Where a conversation stands, and why. Throws `not_found` for one that was never used. */
  async conversation(id: string, options: CallOptions = {}): Promise<Api.Conversation> {
    return this.request('GET', conversationPath(id), undefined, options);
  }

  /** Conversations by id or, with a state other than `idle`, longest waiting first. */
  conversations({
    signal,
    ...query
  }: CallOptions & {
    state?: Api.ConversationState | Api.ConversationState[];
    prefix?: string;
    stream?: string;
  } = {}): Listing<Api.Conversation> {
    return this.#transport.list('/v1/conversations', query, signal);
  }

  /** A conversation's messages in seq order. With `leaf`, only the path from the root to it. */
  messages(
    id: string,
    { signal, ...query }: CallOptions & { afterSeq?: number; leaf?: number } = {},
  ): Listing<Message<Body>> {
    return this.#transport.list(conversationPath(id, '/messages'), query, signal);
  }

  /** The tips of a conversation's branches. */
  leaves(id: string, { signal }: CallOptions = {}): Listing<Api.Leaf> {
    return this.#transport.list(conversationPath(id, '/leaves'), {}, signal);
  }

  /** A conversation's turns with their replies, oldest first unless `order` says otherwise. */
  turns(
    id: string,
    { signal, ...query }: CallOptions & { afterSeq?: number; order?: 'oldest' | 'newest'; superseded?: boolean } = {},
  ): Listing<TurnRecord<Reply>> {
    return this.#transport.list(conversationPath(id, '/turns'), query, signal);
  }

  /**
   * Waits for the turn that applies or gives up this seq, and gives its record with the reply. Gives
   * null if there is none after `waitMs`, which is 25,000 by default and at most.
   */
  async reply(
    id: string,
    seq: number,
    { signal, waitMs = CLAIM_WAIT_MS }: CallOptions & { waitMs?: number | undefined } = {},
  ): Promise<TurnRecord<Reply> | null> {
    const path = conversationPath(id, `/reply?${encodeQuery({ seq, waitMs })}`);
    return this.#transport.call({ method: 'GET', path, waitMs, signal, mayBeEmpty: true });
  }

  /**
   * Answers a pushed turn as `work` handles a pulled one: with `send`, the reply is committed first,
   * and an attempt that finds a committed reply sends that one, without calling `handle`.
   */
  handleTurn(request: IncomingRequest, trust: Trust, handler: TurnHandler<Body, Reply>): Promise<Response> {
    return handleAndSend(this, request, trust, handler);
  }

  /**
   * Pulls turns and handles them until `signal` aborts, and then finishes those in hand. It rides
   * out outages, and throws only where waiting cannot help, as with a wrong token.
   */
  work(options: WorkOptions<Body, Reply>): Promise<void> {
    return work(this, options);
  }

  /** Takes turns that are ready. `work` does this and the four calls below for you. */
  async claim({ signal, ...body }: CallOptions & Api.ClaimRequest = {}): Promise<Turn<Body, Reply>[]> {
    const call: Call = { method: 'POST', path: '/v1/turns/claim', waitMs: body.waitMs, signal };
    return (await this.#transport.call<{ turns: Turn<Body, Reply>[] }>({ ...call, body })).turns;
  }

  /** Extends an attempt's lease, or throws `lease_lost` or `turn_settled`. */
  heartbeat(turn: Attempt, { signal, leaseMs }: CallOptions & { leaseMs?: number } = {}): Promise<Api.Lease> {
    return this.#post(turnPath(turn, 'heartbeat'), { token: turn.token, leaseMs }, { signal });
  }

  /** Wins the turn and stores its reply, but keeps the lease. A loser gets `turn_settled`. */
  async commit(turn: Attempt, reply: Reply | undefined, options: CallOptions = {}): Promise<void> {
    await this.#post(turnPath(turn, 'commit'), { token: turn.token, reply }, options);
  }

  /** Finishes the turn, so that the next can start. A loser gets `turn_settled`. `note` is for operators to see. */
  async complete(turn: Attempt, reply?: Reply, { signal, note }: CallOptions & { note?: string } = {}): Promise<void> {
    await this.#post(turnPath(turn, 'complete'), { token: turn.token, reply, note }, { signal });
  }

  /** Ends the attempt as failed, or throws `lease_lost` if it has ended already. */
  async fail(turn: Attempt, { signal, ...failure }: CallOptions & Omit<Api.FailRequest, 'token'> = {}): Promise<void> {
    await this.#post(turnPath(turn, 'fail'), { ...failure, token: turn.token }, { signal });
  }

  /** Calls any JSON route. Only a `GET` is retried. */
  async request<Answer = unknown>(
    method: 'GET' | 'POST' | 'DELETE',
    path: string,
    body?: unknown,
    { signal }: CallOptions = {},
  ): Promise<Answer> {
    // Anything else would run on into the host name, and take the token there.
    if (!path.startsWith('/')) throw new TypeError('A path must start with a slash.');
    return this.#transport.call({ method, path, body, signal });
  }

  #post<Answer>(path: string, body: unknown, { signal }: CallOptions): Promise<Answer> {
    return this.#transport.call({ method: 'POST', path, body, signal, repeatable: true });
  }
}

function turnPath(turn: Attempt, action: string): string {
  return itemPath('turns', turn.id, `/${action}`);
}

function needsKey(envelope: Envelope | undefined): boolean {
  return (envelope?.seq ?? envelope?.idempotencyKey ?? null) === null;
}

function keyed(envelope: Envelope): Envelope {
  if (!needsKey(envelope)) return envelope;
  // Not randomUUID, which browsers withhold from pages served over plain HTTP.
  const words = Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(36));
  return { ...envelope, idempotencyKey: words.join('-') };
}

/** Under a key made for this call, a duplicate can only be the call's own earlier try. */
function asFirstSent(receipt: Api.Receipt, envelope: Envelope | undefined): Api.Receipt {
  const ownRetry = receipt.status === 'duplicate' && needsKey(envelope);
  return ownRetry ? { ...receipt, status: 'stored' } : receipt;
}
