import { isTransient } from './errors.ts';

const FIRST_BACKOFF_MS = 200;
const MAX_BACKOFF_MS = 10_000;
/** Two heartbeats can go missing before a lease lapses. */
const BEATS_PER_LEASE = 4;

/** Waits, but no longer than until `signal` aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener('abort', wake);
  });
}

/** The wait after `failures` in a row. The jitter keeps callers from coming back together. */
export function backoffMs(failures: number, retryAfterMs = 0): number {
  const doubled = Math.min(FIRST_BACKOFF_MS * 2 ** (failures - 1), MAX_BACKOFF_MS);
  return Math.min(retryAfterMs, MAX_BACKOFF_MS) + doubled * (0.5 + Math.random() / 2);
}

/** Runs `job` while renewing a lease. The job's signal aborts if a renewal is refused. */
export async function withHeartbeat<Result>(
  leaseMs: number,
  renew: (signal: AbortSignal) => Promise<unknown>,
  job: (lost: AbortSignal) => Result | Promise<Result>,
): Promise<Result> {
  const lost = new AbortController();
  const ended = new AbortController();
  // Each beat stands alone, so that one that hangs does not hold up the next.
  const timer = setInterval(() => {
    renew(ended.signal).catch((error: unknown) => {
      if (ended.signal.aborted || isTransient(error)) return;
      clearInterval(timer);
      lost.abort(error);
    });
  }, leaseMs / BEATS_PER_LEASE);
  try {
    return await job(lost.signal);
  } finally {
    clearInterval(timer);
    ended.abort();
  }
}
