// The receiver that every system delivers to. It also mints the messages, so it knows what to expect.
import http from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Message } from './system.ts';
import { HOST, listen } from './util.ts';

const BODY_BYTES = 200;
/** With no delivery at all for this long, what is missing is lost. */
const LOST_AFTER_MS = 30_000;

export type Faults = Record<'reordered' | 'overlapped' | 'duplicated' | 'lost', number>;

/** inorder wraps messages in a turn. A list holds the calls that an in-process system has already handled. */
type Delivery = Message | Message[][] | { data: { messages: { body: Message }[] } };

interface Conversation {
  minted: number;
  highest: number;
  openCalls: number;
  arrivals: Map<number, number>;
}

const noFaults = (): Faults => ({ reordered: 0, overlapped: 0, duplicated: 0, lost: 0 });

export class Webhook {
  url = '';
  /** How many calls it has had. */
  calls = 0;

  readonly #conversations = new Map<string, Conversation>();
  #faults = noFaults();
  #outstanding = 0;
  #lastActivity = 0;

  static async start(): Promise<Webhook> {
    const hook = new Webhook();
    const server = http.createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
      const sent = (await json(request)) as Delivery;
      if (Array.isArray(sent)) hook.#note(sent);
      else await hook.#receive('data' in sent ? sent.data.messages.map(({ body }) => body) : [sent]);
      response.writeHead(204).end();
    });
    hook.url = `http://${HOST}:${await listen(server.unref())}/`;
    return hook;
  }

  /** The conversation's next message; its JSON form is exactly BODY_BYTES long. */
  next(conversation: string, delayMs = 0): Message {
    const message = { conversation, n: ++this.#stateOf(conversation).minted, delayMs, text: '' };
    message.text = 'x'.repeat(BODY_BYTES - JSON.stringify(message).length);
    this.#outstanding++;
    this.#lastActivity = performance.now();
    return message;
  }

  arrivedAt({ conversation, n }: Message): number {
    return this.#stateOf(conversation).arrivals.get(n) ?? Number.NaN;
  }

  /** Waits for everything minted so far and gives the last arrival time, or NaN after a loss. */
  async drained(): Promise<number> {
    while (this.#outstanding > 0 && performance.now() - this.#lastActivity < LOST_AFTER_MS) await sleep(5);
    if (this.#outstanding <= 0) return this.#lastActivity;
    this.#faults.lost += this.#outstanding;
    this.#outstanding = 0;
    return Number.NaN;
  }

  /** Faults since the last call, after a pause for late duplicates. */
  async takeFaults(): Promise<Faults> {
    await sleep(500);
    const taken = this.#faults;
    this.#faults = noFaults();
    return taken;
  }

  /** One call, with messages of one conversation. */
  async #receive(messages: Message[]): Promise<void> {
    this.calls++;
    const [first] = messages;
    if (!first) return;
    const state = this.#stateOf(first.conversation);
    this.#lastActivity = performance.now();
    if (state.openCalls++) this.#faults.overlapped++;
    for (const { n, delayMs } of messages) {
      this.#record(state, n);
      if (delayMs) await sleep(delayMs);
    }
    state.openCalls--;
  }

  #note(calls: Message[][]): void {
    this.calls += calls.length;
    this.#lastActivity = performance.now();
    for (const { conversation, n } of calls.flat()) this.#record(this.#stateOf(conversation), n);
  }

  #record(state: Conversation, n: number): void {
    if (state.arrivals.has(n)) {
      this.#faults.duplicated++;
      return;
    }
    if (n < state.highest) this.#faults.reordered++;
    state.highest = Math.max(state.highest, n);
    state.arrivals.set(n, this.#lastActivity);
    this.#outstanding--;
  }

  #stateOf(conversation: string): Conversation {
    let state = this.#conversations.get(conversation);
    if (!state) {
      state = { minted: 0, highest: 0, openCalls: 0, arrivals: new Map() };
      this.#conversations.set(conversation, state);
    }
    return state;
  }
}
