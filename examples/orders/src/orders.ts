import { createInorder, type Handler, stream } from 'inorder/worker';

/** The sender numbers each order's events from 1. The shop sends the first, and the warehouse the rest. */
export interface OrderEvent {
  orderId: string;
  version: number;
  status: string;
}

export interface Email {
  orderId: string;
}

export const applyEvents: Handler<OrderEvent> = async (turn, { env }) => {
  const db = env.SHOP_DB;
  // What a handler does itself can happen twice, so the mailer ignores a second email for an order.
  if (turn.messages.some(({ body }) => body.status === 'shipped')) {
    await env.EMAILS.send({ orderId: turn.key } satisfies Email);
  }
  // These commit together with inorder's cursor, so they happen exactly once.
  const statements = turn.messages.flatMap(({ body: { version, status } }) => [
    db
      .prepare('INSERT INTO order_history (order_id, version, status) VALUES (?, ?, ?)')
      .bind(turn.key, version, status),
    db.prepare('UPDATE orders SET status = ? WHERE id = ?').bind(status, turn.key),
  ]);
  return { statements };
};

export const ordered = createInorder({
  bindings: { db: 'SHOP_DB' },
  streams: {
    orders: stream<OrderEvent>({
      queue: 'order-events',
      key: (event) => event.orderId,
      seq: (event) => event.version,
      handle: applyEvents,
    }),
  },
});
