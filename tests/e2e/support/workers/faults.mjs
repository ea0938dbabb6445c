// What a test has made wrong with the platform. ../probe.mjs describes each kind.

import { counts } from './meter.mjs';

export const conditions = { databaseDelayMs: 0, msPerRowWritten: 0, depthLimit: Infinity, queueBacklog: null };

let faults = [];

export const inject = (fault) => faults.push(fault);

export function heal() {
  faults = [];
}

/** The first fault on `target` that applies to a call with these texts, through this binding. */
export function takeFault(target, texts, binding) {
  const fault = faults.find(
    ({ kind, times = Infinity, match, database = binding }) =>
      kind.startsWith(target) &&
      times > 0 &&
      database === binding &&
      texts.some((text) => `${text}`.includes(match ?? '')),
  );
  if (!fault) return undefined;
  if (fault.times !== undefined) fault.times--;
  counts.faultsInjected++;
  return fault;
}

export async function healed(fault) {
  while (faults.includes(fault)) await scheduler.wait(20);
}
