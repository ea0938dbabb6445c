import fs from 'node:fs';
import { transformSync } from 'esbuild';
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
  const source = fs.readFileSync(new URL(`workers/${name}.ts`, import.meta.url), 'utf8');
  const worker = {
    name,
    compatibilityDate: '2026-12-01',
    modules: true,
    script: transformSync(source, { loader: 'ts' }).code,
    bindings: { WEBHOOK_URL: webhookUrl },
    ...bindings,
  };
  const runtime = createRuntime([worker], emptyStateDir(name));
  const url = await runtime.ready;
  return { runtime, send: (messages) => post(url, messages), stop: () => runtime.dispose() };
}
