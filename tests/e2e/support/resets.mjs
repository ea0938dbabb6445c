// Resets of the Wasm instance under a running Worker, for each way in which inorder is built into one.
import assert from 'node:assert/strict';
import { range, until } from './util.mjs';

/** Work that a reset cuts short goes on after these. */
export const QUICK_RECOVERY = { LEASE: '1s', SWEEP_INTERVAL: '200ms', RETRY_DELAYS: '10ms,forever' };

/**
 * Terminates the instance before each kind of event in turn. `request` and `queue` each send the message with the
 * seq that they are given, and `applied` gives the seqs that have been applied, in order.
 */
export async function assertSurvivesResets(probe, { request, queue, applied }) {
  let seq = 0;
  const instances = async () => (await probe.counts()).instancesMade;
  const deliver = async (send) => {
    await send(++seq);
    await until(async () => (await applied()).length >= seq, { what: `seq ${seq}` });
  };
  await deliver(request);
  for (const [kind, send] of [['fetch', request], ['queue', queue], ['runner', queue], ['alarm'], ['anything']]) {
    const before = await instances();
    await probe.terminateWasmBefore(kind);
    if (send) await deliver(send);
    await until(async () => (await instances()) > before, { what: `a reset before ${kind}` });
    await deliver(request);
    await deliver(queue);
  }
  assert.deepEqual(await applied(), range(1, seq));
}
