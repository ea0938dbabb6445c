import path from 'node:path';
import { buildSync } from 'esbuild';
import type { Miniflare, V4WorkerOptionsShape } from 'miniflare';
import { createRuntime } from '../scripts/lib/runtime.ts';
import type { System } from './system.ts';
import { emptyStateDir, post } from './util.ts';

/** Runs workers/<name>.ts, which takes a JSON array of messages by POST, on the same runtime as inorder. */
export async function startPeerWorker(
  name: string,
  webhookUrl: string,
  bindings: V4WorkerOptionsShape,
): Promise<System & { runtime: Miniflare }> {
  const { outputFiles } = buildSync({
    entryPoints: [path.join(import.meta.dirname, `workers/${name}.ts`)],
    bundle: true,
    format: 'esm',
    external: ['cloudflare:*'],
    write: false,
  });
  const worker = {
    name,
    compatibilityDate: '2026-12-01',
    modules: true,
    script: outputFiles.map(({ text }) => text).join(''),
    bindings: { WEBHOOK_URL: webhookUrl },
    ...bindings,
  };
  const runtime = createRuntime([worker], emptyStateDir(name));
  const url = await runtime.ready;
  return { runtime, send: (messages) => post(url, messages), stop: () => runtime.dispose() };
}
