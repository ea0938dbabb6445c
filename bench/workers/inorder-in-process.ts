// inorder inside a TypeScript Worker, with the handler in the same process.
import { env as variables } from 'cloudflare:workers';
import { createInorder, stream } from '../../package/src/worker/index.ts';
import { handle, report } from './handled.ts';

interface Env {
  DB: D1Database;
  WEBHOOK_URL: string;
  /** If set, each turn commits this statement with its cursor. */
  TURN_STATEMENT?: string;
}

// The benchmark gives it the same variables as the standalone Worker.
const { API_TOKEN, CANARY_INTERVAL, CONCURRENCY, TURN_MAX_MESSAGES = 100 } = variables as Record<string, string>;

const ordered = createInorder({
  apiToken: API_TOKEN,
  canaryInterval: CANARY_INTERVAL === '0' ? 0 : undefined,
  concurrency: Number(CONCURRENCY),
  turnMaxMessages: Number(TURN_MAX_MESSAGES),
  streams: {
    bench: stream<{ delayMs: number }, Env>({
      prefix: 'c',
      async handle({ messages }, { env }) {
        await handle(messages.map(({ body }) => body));
        return { statements: env.TURN_STATEMENT ? [env.DB.prepare(env.TURN_STATEMENT)] : [] };
      },
    }),
  },
});

export const { InorderDispatcher, InorderRunner } = ordered;

export default ordered.wrap<Env>({
  fetch: (request, env) => (request.url.endsWith('/report') ? report(env.WEBHOOK_URL) : ordered.fetch(request, env)),
});
