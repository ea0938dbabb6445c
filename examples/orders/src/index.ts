import { InorderError } from 'inorder/worker';
import { type Email, type OrderEvent, ordered } from './orders.ts';

export const { InorderDispatcher, InorderRunner } = ordered;

export default ordered.wrap(
  {
    async fetch(request, env) {
      const [, resource, id] = new URL(request.url).pathname.split('/');
      const route = `${request.method} ${resource}`;
      if (route === 'PUT orders' && id) return placeOrder(env, id, await request.json());
      if (route === 'GET orders' && id) return showOrder(env, id);
      if (route === 'POST warehouse') return forward(env, await request.json());
      return new Response('Not Found', { status: 404 });
    },

    // Only `emails` gets here: inorder takes `order-events`.
    async queue(batch: MessageBatch<Email>, env) {
      const send = env.SHOP_DB.prepare('INSERT OR IGNORE INTO sent_emails SELECT id, email FROM orders WHERE id = ?');
      await env.SHOP_DB.batch(batch.messages.map(({ body }) => send.bind(body.orderId)));
    },
  },
  { path: '/inorder' },
);

/** The order's row and its first event are stored together or not at all. Placing it again changes nothing. */
async function placeOrder(env: Cloudflare.Env, orderId: string, { email }: { email?: unknown }): Promise<Response> {
  if (typeof email !== 'string') return new Response('An order needs an email.', { status: 400 });
  const insert = env.SHOP_DB.prepare("INSERT INTO orders (id, email, status) VALUES (?, ?, 'new')").bind(
    orderId,
    email,
  );
  const placed = { orderId, version: 1, status: 'placed' };
  try {
    return Response.json(await ordered.streams.orders.append(env, orderId, placed, { statements: [insert] }));
  } catch (error) {
    if (!(error instanceof InorderError)) throw error;
    return new Response(error.message, { status: error.status });
  }
}

async function showOrder(env: Cloudflare.Env, id: string): Promise<Response> {
  const [order, history, emails] = await env.SHOP_DB.batch<{ status: string }>([
    env.SHOP_DB.prepare('SELECT status FROM orders WHERE id = ?').bind(id),
    env.SHOP_DB.prepare('SELECT version, status FROM order_history WHERE order_id = ? ORDER BY position').bind(id),
    env.SHOP_DB.prepare('SELECT recipient FROM sent_emails WHERE order_id = ?').bind(id),
  ]);
  const status = order.results[0]?.status;
  if (!status) return new Response('There is no such order.', { status: 404 });
  return Response.json({ status, history: history.results, emailed: emails.results.length > 0 });
}

/** The warehouse's webhook. It is an ordinary producer, and knows nothing of inorder. */
async function forward(env: Cloudflare.Env, events: OrderEvent[]): Promise<Response> {
  await env.ORDER_EVENTS.sendBatch(events.map((body) => ({ body })));
  return new Response(null, { status: 202 });
}
