// For a Worker with a D1 database of its own.
export { applyOnce, type GuardOptions, guard, isAlreadyApplied } from './guard.ts';
export { type RelayOptions, relay } from './relay.ts';
export { type FoundMessage, handleMissing, type MissingSeqs } from './source.ts';
export { isDuplicate, type Outgoing, stamp } from './stamp.ts';
