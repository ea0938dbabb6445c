// The story that `npm start` tells. The left column is what it sends; the right is what the handler is given.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConversationPage, GapPage, Turn } from '../../package/src/generated/api.ts';
import { type Envelope, say, showArrival, showHeading, showRemark, showTurn, strong, warning } from './screen.ts';

export const GAP_TIMEOUT_SECONDS = 4;
/** lossy-queue.js drops the message that says this. */
export const LOST_BODY = 'in transit';

// Slow enough to follow by eye.
const BEAT_MS = 300;
const PATIENCE_MS = 60_000;

/** Calls a Worker: a POST if there is a body, else a GET. */
export type Call = <Answer>(path: string, body?: unknown) => Promise<Answer>;

export interface Workers {
  inorder: Call;
  producer: Call;
  queueProducer: Call;
}

export class Sample {
  readonly #arrived: Envelope[] = [];
  readonly #applied: Envelope[] = [];
  #playing = true;
  /** A turn can outrun the answer to the send that caused it. It waits for this, so that rows read in order. */
  #rowsShown: Promise<unknown>;
  readonly #begin: () => void;

  constructor() {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#rowsShown = promise;
    this.#begin = resolve;
  }

  /** The handler's work. It goes on printing after the sample is over. */
  async apply(turn: Turn): Promise<void> {
    await this.#rowsShown;
    showTurn(turn);
    if (!this.#playing) return;
    this.#applied.push(...turn.messages.map(({ seq, body }) => ({ conversationId: turn.conversationId, seq, body })));
  }

  async play({ inorder, producer, queueProducer }: Workers): Promise<void> {
    const run = await nextRunNumber(producer);
    const [chat, parcel, order] = [`chat-${run}`, `parcel-${run}`, `order-${run}`];
    const stamp = (conversationId: string, body: string) =>
      this.#send(async () => {
        const { seq } = await producer<{ seq: number }>('/v1/messages', { conversationId, body });
        return { conversationId, seq, body };
      });

    showHeading(
      '1. The producer Worker',
      'It stamps each message with the next seq of its conversation, and queues it.',
    );
    this.#begin();
    await stamp(chat, 'Hello');
    await stamp(chat, 'One teapot, please');
    await this.#untilApplied(chat);

    showHeading(
      '2. The queue drops a message',
      "inorder sees the hole, and fetches the message from the producer Worker's log.",
    );
    for (const body of ['collected', LOST_BODY, 'delivered']) await stamp(parcel, body);
    await this.#untilApplied(parcel);

    showHeading(
      '3. A plain JavaScript Queue producer',
      'It brings its own seqs, and shuffles, doubles and drops them as a queue may.',
      'It keeps no log to fetch from, so what it drops is flagged as a gap.',
    );
    let step = 0;
    while (await this.#send(() => queueProducer('/', { conversationId: order, step }))) step++;
    showRemark(`(only ${order} is held up)`);
    await stamp(chat, 'Thanks!');
    await this.#untilApplied(chat);
    await this.#untilApplied(order);
    this.#playing = false;

    for (const conversationId of [parcel, order]) await this.#sumUp(conversationId, inorder);
  }

  async #sumUp(conversationId: string, inorder: Call): Promise<void> {
    const arrived = seqsOf(this.#arrived, conversationId);
    const applied = seqsOf(this.#applied, conversationId);
    const fetched = applied.filter((seq) => !arrived.includes(seq));
    const gaps = await inorder<GapPage>(`/v1/gaps?conversationId=${conversationId}`);
    const flagged = gaps.items.map(({ fromSeq, toSeq }) => (fromSeq === toSeq ? fromSeq : `${fromSeq}-${toSeq}`));

    const indent = ' '.repeat(conversationId.length);
    say(
      '',
      `${strong(conversationId)}  arrived  ${arrived.join(' ')}`,
      `${indent}  applied  ${strong(applied.join(' '))}`,
    );
    if (fetched.length > 0) say(`${indent}  fetched  ${strong(fetched.join(' '))}  (from the producer's log)`);
    if (flagged.length > 0) {
      say(
        `${indent}  flagged  ${warning(flagged.join(' '))}  (still missing after GAP_TIMEOUT=${GAP_TIMEOUT_SECONDS}s)`,
      );
    }
  }

  /** Shows what `send` sent. False if it had nothing left to send. */
  async #send(send: () => Promise<Envelope | null>): Promise<boolean> {
    const shown = send().then((envelope) => {
      if (!envelope) return false;
      if (envelope.body === LOST_BODY) {
        showRemark(`(the queue drops ${envelope.conversationId} #${envelope.seq})`);
        return true;
      }
      showArrival(envelope, remarkOn(envelope.seq, seqsOf(this.#arrived, envelope.conversationId)));
      this.#arrived.push(envelope);
      return true;
    });
    this.#rowsShown = shown;
    return (await shown) && sleep(BEAT_MS, true);
  }

  async #untilApplied(conversationId: string): Promise<void> {
    const last = Math.max(...seqsOf(this.#arrived, conversationId));
    const deadline = Date.now() + PATIENCE_MS;
    while (!seqsOf(this.#applied, conversationId).includes(last)) {
      if (Date.now() > deadline) throw new Error(`${conversationId} #${last} never reached the handler`);
      await sleep(20);
    }
  }
}

function seqsOf(envelopes: Envelope[], conversationId: string): number[] {
  return envelopes.filter((envelope) => envelope.conversationId === conversationId).map(({ seq }) => seq);
}

function remarkOn(seq: number, earlier: number[]): string {
  if (earlier.includes(seq)) return 'duplicate';
  return new Set(earlier.filter((other) => other < seq)).size < seq - 1 ? 'early' : '';
}

/** Data outlives a restart, so each run gets conversations of its own. */
async function nextRunNumber(producer: Call): Promise<number> {
  const { items } = await producer<ConversationPage>('/v1/conversations?prefix=chat-&limit=1000');
  return items.length + 1;
}
