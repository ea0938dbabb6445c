import { eq } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/d1';
import { Hono } from 'hono';
import { type OrderEvent, ordered } from './orders.ts';
import { expiries, history, orders, sentEmails } from './schema.ts';

export class InorderDispatcher extends ordered.InorderDispatcher {}
export class InorderRunner extends ordered.InorderRunner {}

const app = new Hono<{ Bindings: Cloudflare.Env }>();

// The warehouse's webhook. It is an ordinary producer, and knows nothing of inorder.
app.post('/events', async (c) => {
  const events = await c.req.json<OrderEvent[]>();
  await c.env.ORDER_EVENTS.sendBatch(events.map((body) => ({ body })));
  return c.body(null, 202);
});

app.get('/orders/:id', async (c) => {
  const [shop, id] = [drizzle(c.env.SHOP_DB), c.req.param('id')];
  const [[order], steps, expired, emails] = await shop.batch([
    shop.select().from(orders).where(eq(orders.id, id)),
    shop.select().from(history).where(eq(history.orderId, id)).orderBy(history.position),
    shop.select().from(expiries).where(eq(expiries.orderId, id)),
    shop.select().from(sentEmails).where(eq(sentEmails.orderId, id)),
  ]);
  if (!order) return c.json({ error: 'There is no such order.' }, 404);
  return c.json({
    status: order.status,
    history: steps.map(({ status }) => status),
    expired: expired.length > 0,
    emailed: emails.length > 0,
  });
});

export default ordered.wrap({ fetch: app.fetch }, { path: '/inorder' });
