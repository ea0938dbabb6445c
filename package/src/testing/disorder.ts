// What a real queue can do to a list of events, and the local one never does.

export interface Disorder {
  /** The same seed gives the same disorder. Default 1. */
  seed?: number;
  /** Default true. */
  shuffle?: boolean;
  /** The chance, from 0 to 1, that an event comes twice. Default 0.2. */
  duplicate?: number;
  /** The chance, from 0 to 1, that an event never comes. Default 0. */
  drop?: number;
}

/** The events as they arrive, and those that do not. */
export function disorder<Event>(
  events: readonly Event[],
  { seed = 1, shuffle = true, duplicate = 0.2, drop = 0 }: Disorder = {},
): { arrivals: Event[]; dropped: Event[] } {
  for (const [name, chance] of Object.entries({ duplicate, drop })) {
    if (!(chance >= 0 && chance <= 1)) throw new RangeError(`\`${name}\` must be a chance from 0 to 1.`);
  }
  if (!Number.isSafeInteger(seed)) throw new RangeError('`seed` must be a whole number.');
  const random = seededRandom(seed);
  const copies: { event: Event; rank: number }[] = [];
  const dropped: Event[] = [];
  for (const event of events) {
    if (random() < drop) dropped.push(event);
    else for (let left = random() < duplicate ? 2 : 1; left > 0; left--) copies.push({ event, rank: random() });
  }
  if (shuffle) copies.sort((a, b) => a.rank - b.rank);
  return { arrivals: copies.map(({ event }) => event), dropped };
}

/** A stand-in for `Math.random`. The multiplication and shifts make neighbouring seeds unlike each other. */
function seededRandom(seed: number): () => number {
  let counter = BigInt(seed) << 32n;
  const mix = (value: bigint): bigint => BigInt.asUintN(64, (value ^ (value >> 31n)) * 0x9e3779b97f4a7c15n);
  return () => Number(mix(mix(mix(++counter))) >> 11n) / 2 ** 53;
}
