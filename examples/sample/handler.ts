// A whole handler: check the signature, apply the turn, and answer 2xx so that the cursor moves.
import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import type { Turn } from '../../package/src/generated/api.ts';

/** Listens on a free port, and returns the URL to give inorder as HANDLER_URL. */
export async function serveHandler(signingSecret: string, apply: (turn: Turn) => Promise<void>): Promise<string> {
  const webhook = new Webhook(signingSecret);
  const server = http.createServer(async (request, response) => {
    try {
      const push = webhook.verify(await text(request), request.headers as Record<string, string>) as { data: Turn };
      await apply(push.data);
      response.writeHead(204).end();
    } catch (error) {
      // inorder tries the turn again later, and holds back the rest of its conversation until then.
      response.writeHead(500).end(String(error));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
}
