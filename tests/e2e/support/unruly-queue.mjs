import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom, shuffled } from './util.mjs';

const BATCH_MESSAGES = 100;

/**
 * Stands in for the queue where the local one is too orderly. It shuffles, can run behind, and keeps
 * its retry delays on the Worker's clock, however that is moved. It needs the probe.
 *
 * Its metrics count a message that is merely behind, and not one that the consumer has put off:
 * Cloudflare does not say that delayed retries are counted.
 */
export class UnrulyQueue {
  /** How many times the consumer has put a message off. */
  retries = 0;

  #held = [];
  #random = seededRandom(1);
  #tools;
  #probe;
  #stopped = false;
  #running;

  constructor(tools, probe) {
    this.#tools = tools;
    this.#probe = probe;
    this.#running = this.#run();
  }

  /** The messages that have not been acked. */
  get size() {
    return this.#held.length;
  }

  /** Each body is delivered after `lagMs`, on the Worker's clock. */
  send(bodies, { lagMs = 0 } = {}) {
    const sentAt = this.#probe.now();
    this.#held.push(...bodies.map((body) => ({ id: randomUUID(), body, attempts: 1, sentAt, dueAt: sentAt + lagMs })));
  }

  async stop() {
    this.#stopped = true;
    await this.#running;
  }

  async #run() {
    while (!this.#stopped) {
      await this.#showBacklog();
      const due = this.#held.filter(({ dueAt }) => dueAt <= this.#probe.now());
      if (due.length === 0) await sleep(20);
      else await this.#deliver(shuffled(due, this.#random).slice(0, BATCH_MESSAGES));
    }
  }

  #showBacklog() {
    const counted = this.#held.filter(({ attempts, dueAt }) => attempts === 1 || dueAt <= this.#probe.now());
    const sentAts = counted.map(({ sentAt }) => sentAt);
    return this.#probe.showQueueBacklog(sentAts.length, Math.min(...sentAts));
  }

  async #deliver(batch) {
    const messages = batch.map(({ sentAt, dueAt: _, ...rest }) => ({
      ...rest,
      timestamp: this.#probe.realTimeOf(sentAt),
    }));
    const { outcome, retryBatch, retryMessages } = await this.#tools.act('/consume', { messages });
    for (const message of batch) {
      const retry = retryMessages.find(({ msgId }) => msgId === message.id);
      if (retry || retryBatch.retry || outcome !== 'ok') {
        this.retries++;
        message.attempts++;
        message.dueAt = this.#probe.now() + 1000 * ((retry ?? retryBatch).delaySeconds ?? 0);
      } else {
        this.#held.splice(this.#held.indexOf(message), 1);
      }
    }
  }
}
