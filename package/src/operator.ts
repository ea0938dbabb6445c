// The client's calls for watching an installation and dealing with what has gone wrong in it.
import type * as Api from './generated/api.ts';
import { conversationPath, encodeQuery, itemPath, type Transport } from './transport.ts';
import type { CallOptions, Listing, TurnRecord } from './types.ts';

/** Narrows a list or a bulk action. With neither field, it covers the whole installation. */
interface Scope extends CallOptions {
  stream?: string;
  conversationId?: string;
}

/** `updatedThrough` is a time. It leaves alone the turns that changed later, which you have not seen. */
type TurnScope = Scope & { updatedThrough?: string };

/**
 * The part of `Inorder` for operators. Reads are retried; actions are not. While a bulk action answers
 * `more`, call it again.
 */
export class Operator<Reply> {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** The whole installation at a glance, or one stream. */
  stats({ signal, stream }: CallOptions & { stream?: string } = {}): Promise<Api.Stats> {
    return this.#read(stream ? `/v1/stats?${encodeQuery({ stream })}` : '/v1/stats', { signal });
  }

  /** The checks behind `inorder doctor`. They reach no handler. */
  async diagnosis(options: CallOptions = {}): Promise<Api.Check[]> {
    return (await this.#read<Api.Diagnosis>('/v1/diagnosis', options)).checks;
  }

  /** Each stream, with its state and the settings in force. */
  streams({ signal }: CallOptions = {}): Listing<Api.Stream> {
    return this.#transport.list('/v1/streams', {}, signal);
  }

  /** Holds back a stream's turns. Appends go on. */
  async pauseStream(name: string, { signal }: CallOptions = {}): Promise<Api.Stream> {
    return this.#act(itemPath('streams', name, '/pause'), { signal });
  }

  async resumeStream(name: string, { signal }: CallOptions = {}): Promise<Api.Stream> {
    return this.#act(itemPath('streams', name, '/resume'), { signal });
  }

  /** Starts to rebuild a stream that has `reset`, or one key of it. `streams` shows how far it has got. */
  async rebuild(name: string, options: CallOptions & Api.RebuildRequest = {}): Promise<Api.Stream> {
    return this.#act(itemPath('streams', name, '/rebuild'), options);
  }

  /** What became of each seq of a conversation, in ranges. */
  fates(id: string, { signal, ...query }: CallOptions & { fromSeq?: number; toSeq?: number } = {}): Listing<Api.Fate> {
    return this.#transport.list(conversationPath(id, '/fates'), query, signal);
  }

  /** Gives up the current turn unless it has committed, and with `dropBacklog` what waits behind it. */
  async cancel(id: string, options: CallOptions & Api.CancelRequest = {}): Promise<Api.CancelOutcome> {
    return this.#act(conversationPath(id, '/cancel'), options);
  }

  /** Undoes a wild seq: waiting messages above `afterSeq` become rejects, and the head comes down. */
  async truncate(
    id: string,
    afterSeq: number,
    options: CallOptions & { maxCount?: number } = {},
  ): Promise<Api.Conversation> {
    return this.#act(conversationPath(id, '/truncate'), { ...options, afterSeq });
  }

  /** Erases a conversation and forgets its seqs and keys, so that the next message starts a new one. */
  async forget(id: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: 'DELETE', path: conversationPath(id, '?forget=true'), signal });
  }

  /** The running, retrying or failed turns of all conversations. */
  turnsByStatus(
    status: 'running' | 'retrying' | 'failed',
    { signal, ...query }: Scope & { dismissed?: boolean } = {},
  ): Listing<TurnRecord<Reply>> {
    return this.#transport.list('/v1/turns', { ...query, status }, signal);
  }

  /** Runs every turn of this status now, but for those that were dismissed. */
  retryTurns(status: 'retrying' | 'failed', scope: TurnScope = {}): Promise<Api.BulkOutcome> {
    return this.#act('/v1/turns/retry', { ...scope, status });
  }

  /** Gives up and dismisses every failed turn. */
  skipTurns(scope: TurnScope = {}): Promise<Api.BulkOutcome> {
    return this.#act('/v1/turns/skip', scope);
  }

  gaps({
    signal,
    ...query
  }: Scope & {
    status?: Api.Gap['status'];
    undelivered?: boolean;
    lost?: boolean;
    dismissed?: boolean;
  } = {}): Listing<Api.Gap> {
    return this.#transport.list('/v1/gaps', query, signal);
  }

  /** Delivers the messages that came late for this gap. A second call replays nothing. */
  async replayGap(id: string, { signal }: CallOptions = {}): Promise<Api.Count> {
    return this.#act(itemPath('gaps', id, '/replay'), { signal });
  }

  replayGaps(scope: Scope = {}): Promise<Api.BulkOutcome> {
    return this.#act('/v1/gaps/replay', scope);
  }

  /** Records that somebody has seen this loss and accepts it. */
  async dismissGap(id: string, { signal }: CallOptions = {}): Promise<Api.Gap> {
    return this.#act(itemPath('gaps', id, '/dismiss'), { signal });
  }

  /** `flaggedThrough` is a time. It leaves alone the gaps flagged later, which you have not seen. */
  dismissGaps(scope: CallOptions & Api.DismissGapsRequest = {}): Promise<Api.BulkOutcome> {
    return this.#act('/v1/gaps/dismiss', scope);
  }

  rejects({ signal, ...query }: Scope & { code?: string } = {}): Listing<Api.Reject> {
    return this.#transport.list('/v1/rejects', query, signal);
  }

  async reject(id: string, options: CallOptions = {}): Promise<Api.Reject> {
    return this.#read(itemPath('rejects', id), options);
  }

  /** Submits rejects again as they are. `throughId` leaves alone those that came after that one. */
  retryRejects(filter: CallOptions & Api.RejectsRequest = {}): Promise<Api.BulkOutcome> {
    return this.#act('/v1/rejects/retry', filter);
  }

  discardRejects(filter: CallOptions & Api.RejectsRequest = {}): Promise<Api.BulkOutcome> {
    return this.#act('/v1/rejects/discard', filter);
  }

  /** Alerts, newest first. */
  alerts({ signal, ...query }: Scope & { kind?: Api.AlertKind; acknowledged?: boolean } = {}): Listing<Api.Alert> {
    return this.#transport.list('/v1/alerts', query, signal);
  }

  /** `throughId` leaves alone the alerts that came after this one, which you have not seen. */
  acknowledgeAlerts(filter: CallOptions & Api.AcknowledgeRequest = {}): Promise<Api.Count> {
    return this.#act('/v1/alerts/ack', filter);
  }

  #read<Answer>(path: string, { signal }: CallOptions): Promise<Answer> {
    return this.#transport.call({ method: 'GET', path, signal });
  }

  #act<Answer, Fields extends CallOptions>(path: string, { signal, ...body }: Fields): Promise<Answer> {
    return this.#transport.call({ method: 'POST', path, body, signal });
  }
}
