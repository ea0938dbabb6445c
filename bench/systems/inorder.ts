import { createRuntime, inorderWorker, migrate } from '../../scripts/lib/runtime.ts';
import { CONCURRENCY, type Message, type Start } from '../system.ts';
import { emptyStateDir, post } from '../util.ts';

export const envelopeOf = (message: Message) => ({ conversationId: message.conversation, body: message });

/** Appends by the route that suits the number of envelopes. */
export function append(origin: string | URL, token: string, envelopes: object[]): Promise<void> {
  const [route, body] = envelopes.length === 1 ? ['/v1/messages', envelopes[0]] : ['/v1/messages/batch', envelopes];
  return post(new URL(route, origin), body, { authorization: `Bearer ${token}` });
}

export const start: Start = async (webhookUrl, { defaultTurns }) => {
  const worker = inorderWorker({
    API_TOKEN: 'bench',
    SIGNING_SECRET: `whsec_${Buffer.alloc(32, 1).toString('base64')}`,
    HANDLER_URL: webhookUrl,
    CONCURRENCY: String(CONCURRENCY),
    ...(defaultTurns ? {} : { TURN_MAX_MESSAGES: '1' }),
  });
  const runtime = createRuntime([worker], emptyStateDir('inorder'));
  const url = await runtime.ready;
  await migrate(runtime, worker.name);
  return { send: (messages) => append(url, 'bench', messages.map(envelopeOf)), stop: () => runtime.dispose() };
};
