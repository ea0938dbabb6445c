// One Durable Object for each conversation, which stores its messages and handles them itself.
import { handle, report } from './handled.ts';
import objectPerKey, { Conversation as Pushing } from './object-per-key.ts';

export class Conversation extends Pushing {
  override async deliver(body: string): Promise<boolean> {
    await handle([JSON.parse(body)]);
    return true;
  }
}

export default {
  fetch: (request, env) =>
    request.url.endsWith('/report') ? report(env.WEBHOOK_URL) : objectPerKey.fetch(request, env),
} satisfies typeof objectPerKey;
