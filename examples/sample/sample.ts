// The story that `npm start` tells. The left column is what it sends; the right is what the handler is given.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConversationPage, GapPage, Turn } from '../../client/src/generated/api.ts';
import { type Envelope, say, showArrival, showHeading, showRemark, showTurn, strong, warning } from './screen.ts';

export const GAP_TIMEOUT_SECONDS = 4;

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
    const [chat, order] = [`chat-${run}`, `order-${run}`];
    const sendChat = (body: string) =>
      this.#send(async () => {
        const { seq } = await producer<{ seq: number }>('/v1/messages', { conversationId: chat, body });
        return { conversationId: chat, seq, body };
      });

    showHeading(
      '1. The producer Worker',
      'It stamps each message with the next seq of its conversation, and queues it.',
    );
    this.#begin();
    await sendChat('Hello');
    await sendChat('One teapot, please');
    await this.#untilApplied(chat);

    showHeading(
      '2. A plain JavaScript Queue producer',
      'It brings its own seqs, and shuffles, doubles and drops them as a queue may.',
    );
    let step = 0;
    while (await this.#send(() => queueProducer('/', { conversationId: order, step }))) step++;
    showRemark(`(only ${order} is held up)`);
    await sendChat('Thanks!');
    await this.#untilApplied(chat);
    await this.#untilApplied(order);
    this.#playing = false;

    const gaps = await inorder<GapPage>(`/v1/gaps?conversationId=${order}`);
    const flagged = gaps.items.map(({ fromSeq, toSeq }) => (fromSeq === toSeq ? fromSeq : `${fromSeq}-${toSeq}`));
    say(
      '',
      `${strong(order)}  arrived  ${seqsOf(this.#arrived, order).join(' ')}`,
      `${' '.repeat(order.length)}  applied  ${strong(seqsOf(this.#applied, order).join(' '))}`,
      `${' '.repeat(order.length)}  flagged  ${warning(flagged.join(' '))}  (still missing after GAP_TIMEOUT=${GAP_TIMEOUT_SECONDS}s)`,
    );
  }

  /** Shows what `send` sent. False if it had nothing left to send. */
  async #send(send: () => Promise<Envelope | null>): Promise<boolean> {
    const shown = send().then((envelope) => {
      if (!envelope) return false;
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
