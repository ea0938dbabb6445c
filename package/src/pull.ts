// The pull loop: claim, handle under a heartbeat, and settle.
import { describe, hasCode, isTransient, TurnFailure } from './errors.ts';
import type { ClaimRequest, FailRequest } from './generated/api.ts';
import { type Committer, handleOnce, sendOutward, type TurnHandler } from './handling.ts';
import { backoffMs, sleep, withHeartbeat } from './timing.ts';
import type { Attempt, CallOptions, Turn } from './types.ts';

/** The calls of the client that the loop makes. */
interface TurnCalls<Body, Reply> extends Committer<Reply> {
  claim(request: ClaimRequest): Promise<Turn<Body, Reply>[]>;
  heartbeat(turn: Attempt, options: CallOptions & { leaseMs: number }): Promise<unknown>;
  complete(turn: Attempt, reply?: Reply, options?: { note: string }): Promise<void>;
  fail(turn: Attempt, failure: Omit<FailRequest, 'token'>): Promise<void>;
}

export interface WorkOptions<Body, Reply> extends TurnHandler<Body, Reply> {
  /** Takes turns of this stream only. The default is every pulled stream. */
  stream?: string;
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
  client: TurnCalls<Body, Reply>,
  options: WorkOptions<Body, Reply>,
): Promise<void> {
  const { slots = 1, leaseMs = 30_000, waitMs = 5000, worker, stream, signal } = options;
  if (!Number.isInteger(slots) || slots < 1) throw new TypeError('`slots` must be 1 or more.');
  const report = (error: unknown, turn?: Turn<Body, Reply>): void => {
    try {
      if (options.onError) options.onError(error, turn);
      // A turn that was superseded or cancelled is routine, and no fault of this worker.
      else if (!hasCode(error, 'turn_settled'))
        console.error(turn ? `inorder: turn ${turn.id} failed:` : 'inorder:', error);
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
        turns = await client.claim({ max: slots - running.size, leaseMs, waitMs, worker, stream });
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
  client: TurnCalls<Body, Reply>,
  turn: Turn<Body, Reply>,
  leaseMs: number,
  options: WorkOptions<Body, Reply>,
  report: (error: unknown, turn: Turn<Body, Reply>) => void,
): Promise<void> {
  const leased = <Result>(job: (signal: AbortSignal) => Promise<Result>) =>
    withHeartbeat(
      leaseMs,
      (signal) => client.heartbeat(turn, { leaseMs, signal }),
      (signal) =>
        job(signal).catch((error: unknown) => {
          // Whatever an aborted job throws, the cause to report is that its turn is over.
          throw hasCode(signal.reason, 'turn_settled') ? signal.reason : error;
        }),
    );
  try {
    // Even after a lost lease the reply is offered, since the first attempt to finish wins.
    const handled = await leased((signal) => handleOnce(client, options, turn, { signal }));
    if (handled.refusal) report(handled.refusal, turn);
    // A commit gives the lease back to an attempt that had lost it, so the send gets a new signal.
    await leased(async (signal) => {
      await sendOutward(options, turn, handled, { signal });
      const { reply, refusal } = handled;
      if (refusal) await client.complete(turn, undefined, { note: `No reply was kept. ${refusal.message}` });
      else await client.complete(turn, reply);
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
