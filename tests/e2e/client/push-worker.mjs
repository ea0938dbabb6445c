// A user's Worker: it appends over a service binding, and handles the turns that are pushed back.
import { handleTurn, Inorder, TurnFailure } from '../../../package/src/index.ts';

export default {
  async fetch(request, env) {
    if (new URL(request.url).pathname === '/say') {
      const inorder = new Inorder({ binding: env.INORDER, token: env.TOKEN });
      const { conversationId, text } = await request.json();
      const receipts = await inorder.withLock(conversationId, (lock) => lock.append([text]));
      return Response.json(receipts);
    }
    return handleTurn(request, { secret: env.SIGNING_SECRET }, ({ messages: [{ body }] }) => {
      if (body === 'wait') throw new TurnFailure('not now', { retryAfterMs: 3_600_000 });
      if (body === 'break') throw new Error('broken');
      return body.toUpperCase();
    });
  },
};
