import { until } from './util.mjs';

const REAL_CLOCK = { realAt: 0, at: 0, speed: 1 };

/** The headers with which a handler calls inorder back as a Worker would: one level deeper in the same chain. */
export const fromWithin = (call) => ({ 'x-probe-depth': Number(call.headers['x-probe-depth']) + 1 });

/** Controls workers/probe.mjs, the wrapper that injects faults and counts. A restart undoes all that it has set. */
export class Probe {
  #api;
  #clock = REAL_CLOCK;

  constructor(api) {
    this.#api = api;
  }

  /**
   * Starts a fault, for `times` calls or until `heal`. With `match`, only calls whose SQL,
   * bound values, queue messages or request to an object contain that text are hit.
   * With `database`, only calls to the D1 binding of that name are.
   *
   * - `queue-fails`, `queue-hangs`, `queue-swallows`: nothing is sent.
   * - `metrics-fails`, `metrics-hangs`: the queue does not say what it holds.
   * - `d1-fails`: the batch is lost. Without `times`, D1 is down.
   * - `d1-hangs`: the batch waits for `heal`, and then runs after all.
   * - `d1-commits-then-fails`: the batch is kept, and reported as failed.
   * - `d1-commits-then-stalls`: the batch is kept, and its answer waits for `heal`.
   * - `object-hangs`: the call waits for `heal`, and then goes through.
   * - `object-overloaded`: the call throws an error that has `overloaded` set.
   */
  inject(kind, { times, match, database } = {}) {
    return this.#control('inject', { kind, times, match, database });
  }

  heal() {
    return this.#control('heal');
  }

  /** Adds this much real time to each trip to D1. */
  delayDatabase(ms) {
    return this.#control('conditions', { databaseDelayMs: ms });
  }

  /** Makes each database take one query at a time, and this long for each row that it writes. */
  paceDatabases(msPerRowWritten) {
    return this.#control('conditions', { msPerRowWritten });
  }

  /** Refuses calls beyond this depth, as production does at a depth that it does not publish. */
  limitDepth(depthLimit = 16) {
    return this.#control('conditions', { depthLimit });
  }

  /** Makes the queue's metrics show `count` messages, the oldest sent at `oldestAt`. A count of 0 ends that. */
  showQueueBacklog(count, oldestAt) {
    return this.#control('conditions', { queueBacklog: { count, oldestAt } });
  }

  /** Moves the Worker's clock forward. The dispatcher notices at its next wake, so set a short SWEEP_INTERVAL. */
  async advanceClock(advanceMs) {
    this.#clock = await this.#control('clock', { advanceMs });
  }

  /** Makes the Worker's clock, timers and alarms run this many times as fast. Call it before any traffic. */
  async setClockSpeed(speed) {
    this.#clock = await this.#control('clock', { speed });
  }

  /** The time on the Worker's clock. */
  now() {
    const { realAt, at, speed } = this.#clock;
    return at + (Date.now() - realAt) * speed;
  }

  /** Waits until the Worker's clock has passed `time`. */
  reaches(time) {
    return until(() => this.now() > time, { timeoutMs: this.realTimeOf(time) - Date.now() + 30_000 });
  }

  /** The real time at which the Worker's clock, as it now runs, reads `time`. */
  realTimeOf(time) {
    const { realAt, at, speed } = this.#clock;
    return realAt + (time - at) / speed;
  }

  forgetClock() {
    this.#clock = REAL_CLOCK;
  }

  /** What has been counted since the start or the last `reset`: see `zeroCounts` in workers/meter.mjs. */
  counts() {
    return this.#control('counts');
  }

  /**
   * Terminates the Wasm instance just before the next `fetch`, `queue`, `scheduled` or `alarm` event, or call to
   * the `dispatcher` or a `runner`. With `anything` it does so now, and a timer may be the first to find out.
   */
  terminateWasmBefore(kind) {
    return this.#control('terminateBefore', { kind });
  }

  collectGarbage() {
    return this.#control('collect');
  }

  reset() {
    return this.#control('reset');
  }

  #control(action, argument = {}) {
    return this.#api.act(`/__probe/${action}`, argument);
  }
}
