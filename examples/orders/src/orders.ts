import { env } from 'cloudflare:workers';
import { eq, sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/d1';
import { createInorder, stream } from 'inorder/worker';
import { expiries, history, orders, sentEmails } from './schema.ts';

/** The sender numbers each order's events from 1. */
export interface OrderEvent {
  orderId: string;
  version: number;
  status: string;
}

/** Two streams read this queue. Each gets every event, and a failure in one does not hold up the other. */
const fromTheQueue = {
  queue: 'order-events',
  key: (event: OrderEvent): string => event.orderId,
  seq: (event: OrderEvent): number => event.version,
};

const projection = stream<OrderEvent>({
  ...fromTheQueue,
  apply({ status }, { db, key, emit }) {
    const shop = drizzle(db);
    return [
      shop.insert(orders).values({ id: key, status }).onConflictDoUpdate({ target: orders.id, set: { status } }),
      shop.insert(history).values({ orderId: key, status }),
      ...(status === 'placed' ? [emit('timeouts', key, { check: 'unpaid' }, { delay: env.PAYMENT_TIME })] : []),
    ];
  },
  reset: (key, { db }) => [
    drizzle(db).delete(orders).where(eq(orders.id, key)),
    drizzle(db).delete(history).where(eq(history.orderId, key)),
  ],
});

/** The condition is in the SQL, so a payment that comes just before this is never overruled. */
const timeouts = stream<{ check: 'unpaid' }>({
  apply: (_, { key }) => sql`INSERT INTO ${expiries} SELECT id FROM ${orders} WHERE id = ${key} AND status = 'placed'`,
});

/** Sending has to be awaited, so this is `handle`. It can run twice, so the provider must ignore a repeat. */
const mailer = stream<OrderEvent>({
  ...fromTheQueue,
  async handle({ key, messages }, { db }) {
    if (messages.some(({ body }) => body.status === 'shipped')) {
      await drizzle(db).insert(sentEmails).values({ orderId: key }).onConflictDoNothing();
    }
  },
});

export const ordered = createInorder({ bindings: { db: 'SHOP_DB' }, streams: { projection, timeouts, mailer } });
