import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import path from 'node:path';
import { require } from './project.mjs';

const { convertV4MiniflareOptions, Miniflare } = require('miniflare');

const HOST = '127.0.0.1';

// Miniflare does not expose its workerd process, so note what each start spawns.
const spawned = new AsyncLocalStorage();
subscribe('child_process', ({ process }) => spawned.getStore()?.push(process));

/** Runs `workers` in one workerd process, each on a free port of its own. */
export async function startRuntime({ workers, stateDir, onLog, inspect }) {
  const children = [];
  // Lets the probe collect garbage before the heap is measured.
  if (inspect) process.env.MINIFLARE_WORKERD_V8_FLAGS = '--expose-gc';
  const options = convertV4MiniflareOptions({
    host: HOST,
    port: 0,
    ...(inspect && { inspectorHost: HOST, inspectorPort: 0 }),
    cf: false,
    logRequests: false,
    resourcePersistencePath: stateDir,
    handleStructuredLogs: onLog,
    workers: workers.map((worker) => ({
      ...worker,
      ...(inspect && { unsafeInspectorProxy: true }),
      unsafeDirectSockets: [{ host: HOST, port: 0 }],
    })),
  });
  const miniflare = spawned.run(children, () => new Miniflare(options));
  const origins = {};
  try {
    for (const { name } of workers) {
      origins[name] = (await miniflare.unsafeGetDirectURL(name)).origin;
    }
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  }
  const workerd = children.findLast((child) => /workerd/.test(path.basename(child.spawnfile)));

  return {
    miniflare,
    origins,
    /** Sends SIGKILL. Disposing at once keeps Miniflare from starting another process. */
    async kill() {
      const exited = once(workerd, 'exit');
      if (!workerd.kill('SIGKILL')) {
        await miniflare.dispose();
        throw new Error('workerd had already died');
      }
      await Promise.all([exited, miniflare.dispose()]);
    },
  };
}
