/** Controls workers/probe.mjs, the wrapper that injects faults and counts. */
export class Probe {
  #api;

  constructor(api) {
    this.#api = api;
  }

  /**
   * Starts a fault, for `times` calls or until `heal`. With `match`, only calls whose SQL,
   * bound values or queue messages contain that text are hit.
   *
   * - `queue-fails`, `queue-hangs`, `queue-swallows`: nothing is sent.
   * - `d1-fails`: the batch is lost. Without `times`, D1 is down.
   * - `d1-commits-then-fails`: the batch is kept, and reported as failed.
   * - `d1-commits-then-stalls`: the batch is kept, and its answer waits for `heal`.
   */
  inject(kind, { times, match } = {}) {
    return this.#api.act('/__probe/inject', { kind, times, match });
  }

  /**
   * Moves the Worker's clock forward, until the next restart. The dispatcher notices at its next wake,
   * so set a short SWEEP_INTERVAL. Signatures stop verifying once the clock is five minutes ahead.
   */
  advanceClock(ms) {
    return this.#api.act('/__probe/advance', ms);
  }

  heal() {
    return this.#api.act('/__probe/heal');
  }

  /** What has been counted since the start or the last `reset`: see `zeroCounts` in the wrapper. */
  counts() {
    return this.#api.read('/__probe/counts');
  }

  reset() {
    return this.#api.act('/__probe/reset');
  }
}
