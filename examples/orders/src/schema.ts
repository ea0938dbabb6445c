import { integer, sqliteTable, text } from 'drizzle-orm/sqlite-core';

/** The projection: where each order stands. It can be made again from the events. */
export const orders = sqliteTable('orders', {
  id: text('id').primaryKey(),
  status: text('status').notNull(),
});

/** Each event as it was applied. It has no unique key, and needs none: inorder writes each row once. */
export const history = sqliteTable('history', {
  position: integer('position').primaryKey(),
  orderId: text('order_id').notNull(),
  status: text('status').notNull(),
});

/** Kept apart from the projection, since a rebuild emits nothing and would not expire an order again. */
export const expiries = sqliteTable('expiries', {
  orderId: text('order_id').primaryKey(),
});

/** Stands in for a mail provider. */
export const sentEmails = sqliteTable('sent_emails', {
  orderId: text('order_id').primaryKey(),
});
