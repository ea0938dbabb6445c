import { createRuntime, inorderWorker, migrate } from '../../scripts/lib/runtime.ts';
import { inProject, ROOT } from '../../scripts/lib/shell.mjs';
import { readBuild, readProbe } from '../harness.ts';
import { CONCURRENCY, type Message, type Start, type StartOptions, type System } from '../system.ts';
import { emptyStateDir, post } from '../util.ts';

export const envelopeOf = (message: Message) => ({ conversationId: message.conversation, body: message });

/** Appends by the route that suits the number of envelopes. */
export function append(origin: string | URL, token: string, envelopes: object[]): Promise<void> {
  const [route, body] = envelopes.length === 1 ? ['/v1/messages', envelopes[0]] : ['/v1/messages/batch', envelopes];
  return post(new URL(route, origin), body, { authorization: `Bearer ${token}` });
}

export const start: Start = (webhookUrl, options) => {
  const webhook = { HANDLER_URL: webhookUrl, SIGNING_SECRET: `whsec_${Buffer.alloc(32, 1).toString('base64')}` };
  return startBuild(inProject('build'), webhook, options);
};

/** Runs the Worker in `buildDir` with the bindings in wrangler.toml. The probe is there only to delay D1. */
export async function startBuild(
  buildDir: string,
  settings: Record<string, string>,
  { defaultTurns, databaseDelayMs }: StartOptions,
): Promise<System & { url: URL }> {
  const worker = inorderWorker({
    ...settings,
    API_TOKEN: 'bench',
    CONCURRENCY: String(CONCURRENCY),
    ...(defaultTurns ? {} : { TURN_MAX_MESSAGES: '1' }),
  });
  const modules = [...(databaseDelayMs ? readProbe() : []), ...readBuild(buildDir)];
  const runtime = createRuntime([{ ...worker, modulesRoot: ROOT, modules }], emptyStateDir('inorder'));
  const url = await runtime.ready;
  await migrate(runtime, worker.name);
  if (databaseDelayMs) await post(new URL('/__probe/conditions', url), { databaseDelayMs });
  return { url, send: (messages) => append(url, 'bench', messages.map(envelopeOf)), stop: () => runtime.dispose() };
}
