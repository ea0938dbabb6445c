import { setTimeout as sleep } from 'node:timers/promises';

/** `FULL_SIZE=1` runs the heavy cases at the sizes that docs/guarantees.md reports, which takes many minutes. */
export const FULL_SIZE = Boolean(process.env.FULL_SIZE);

/** Polls until `condition` gives something truthy, and returns that. */
export async function until(condition, { timeoutMs = 30_000, what = condition } = {}) {
  const deadline = Date.now() + timeoutMs;
  for (let pauseMs = 5; ; pauseMs = Math.min(pauseMs * 1.5, 100)) {
    const value = await condition();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Gave up after ${timeoutMs} ms on: ${what}`);
    await sleep(pauseMs);
  }
}

/** Holds a handler at `await gate.opened` until the test calls `gate.open()`. */
export function gate() {
  const { promise, resolve } = Promise.withResolvers();
  return { opened: promise, open: resolve };
}

/** The integers from `first` to `last`, both included. */
export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);

/** `count` ids, such as `order-1` and `order-2`. */
export const numbered = (prefix, count) => range(1, count).map((n) => `${prefix}${n}`);

/** A repeatable stand-in for `Math.random`: a 64-bit linear congruential generator. */
export function seededRandom(seed) {
  let state = BigInt(seed);
  return () => {
    state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
    return Number(state >> 32n) / 2 ** 32;
  };
}

export const shuffled = (items, random) =>
  items
    .map((item) => ({ item, rank: random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);

/** Only the named fields, for comparing answers that may grow. */
export const pick = (object, ...names) => Object.fromEntries(names.map((name) => [name, object[name]]));

/** How often each value occurs, such as `{201: 1, 409: 49}`. */
export function tally(values) {
  const counts = {};
  for (const value of values) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}

/** RFC 3339 in UTC with milliseconds. */
export const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;
