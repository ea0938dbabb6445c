// The pull loop: claim, handle under a heartbeat, and settle.
import type { Inorder } from './client.ts';
import { describe, hasCode, isTransient, TurnFailure } from './errors.ts';
import { backoffMs, sleep, withHeartbeat } from './timing.ts';
import type { Turn } from './types.ts';

export interface TurnContext {
  /** Aborts when the lease is lost. A stopping loop does not abort it. */
  signal: AbortSignal;
}

export interface WorkOptions<Body, Reply> {
  /** Handles a turn, at least once. What it returns is the reply; what it throws fails it. */
  handle(turn: Turn<Body, Reply>, context: TurnContext): Reply | Promise<Reply>;
  /**
   * Sends the reply outward. It runs once the reply is committed, and before the conversation's
   * next turn. If it fails, the next attempt sends the same reply without calling `handle`.
   */
  send?(reply: Reply, turn: Turn<Body, Reply>, context: TurnContext): unknown;
  /** How many turns run at once, each of another conversation. Default 1. */
  slots?: number;
  /** Stops the loop: it claims no more, and finishes the turns in hand. */
  signal?: AbortSignal | undefined;
  /** How long a turn stays with a worker that has died. Default 30,000. */
  leaseMs?: number;
  /** How long each claim waits, and so how long an idle loop takes to stop. Default 5,000. */
  waitMs?: number;
  /** A name for operators to see. */
  worker?: string;
  /** Told of each error that the loop rides out. The default is `console.error`. */
  onError?(error: unknown, turn?: Turn<Body, Reply>): void;
}

/** Keeps a loop with a short `waitMs` from spinning. */
const MIN_IDLE_ROUND_MS = 100;

export async function work<Body, Reply>(
  client: Inorder<Body, Reply>,
  options: WorkOptions<Body, Reply>,
): Promise<void> {
  const { slots = 1, leaseMs = 30_000, waitMs = 5000, worker, signal } = options;
  if (!Number.isInteger(slots) || slots < 1) throw new TypeError('`slots` must be 1 or more.');
  const report = (error: unknown, turn?: Turn<Body, Reply>): void => {
    try {
      if (options.onError) options.onError(error, turn);
      else console.error(turn ? `inorder: turn ${turn.id} failed:` : 'inorder:', error);
    } catch (broken) {
      console.error('inorder: onError threw:', broken);
    }
  };
  const running = new Set<Promise<void>>();
  let slotFreed = (): void => {};
  let failures = 0;
  try {
    while (!signal?.aborted) {
      if (running.size >= slots) {
        await new Promise<void>((resolve) => {
          slotFreed = resolve;
        });
        continue;
      }
      let turns: Turn<Body, Reply>[];
      try {
        // A stop lets the claim end by itself: to hang up could strand turns already on their way.
        turns = await client.claim({ max: slots - running.size, leaseMs, waitMs, worker });
        failures = 0;
      } catch (error) {
        if (!isTransient(error)) throw error;
        report(error);
        await sleep(backoffMs(++failures, error.retryAfterMs), signal);
        continue;
      }
      for (const turn of turns) {
        const run = attempt(client, turn, leaseMs, options, report).finally(() => {
          running.delete(run);
          slotFreed();
        });
        running.add(run);
      }
      if (turns.length === 0 && waitMs < MIN_IDLE_ROUND_MS) await sleep(MIN_IDLE_ROUND_MS, signal);
    }
  } finally {
    await Promise.all(running);
  }
}

/** Takes one attempt to its end, and never throws. */
async function attempt<Body, Reply>(
  client: Inorder<Body, Reply>,
  turn: Turn<Body, Reply>,
  leaseMs: number,
  options: WorkOptions<Body, Reply>,
  report: (error: unknown, turn: Turn<Body, Reply>) => void,
): Promise<void> {
  const leased = <Result>(job: (signal: AbortSignal) => Result | Promise<Result>) =>
    withHeartbeat(leaseMs, (signal) => client.heartbeat(turn, { leaseMs, signal }), job);
  try {
    // Even after a lost lease the reply is offered, since the first attempt to finish wins.
    const reply = await leased(async (signal) => {
      if ('reply' in turn) return turn.reply as Reply;
      const fresh = await options.handle(turn, { signal });
      if (options.send) await client.commit(turn, fresh);
      return fresh;
    });
    // A commit gives the lease back to an attempt that had lost it, so the send gets a new signal.
    await leased(async (signal) => {
      await options.send?.(reply, turn, { signal });
      await client.complete(turn, reply);
    });
  } catch (error) {
    report(error, turn);
    const { retryAfterMs, permanent }: Partial<TurnFailure> = error instanceof TurnFailure ? error : {};
    try {
      await client.fail(turn, {
        error: describe(error),
        retryAfterMs: retryAfterMs && Math.max(0, Math.ceil(retryAfterMs)),
        permanent,
      });
    } catch (refusal) {
      // The attempt is over either way: if this call was lost, its lease lapses.
      if (!hasCode(refusal, 'lease_lost', 'turn_settled')) report(refusal, turn);
    }
  }
}
