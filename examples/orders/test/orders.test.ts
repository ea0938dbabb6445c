import { applyD1Migrations, type D1Migration, SELF } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { deliver, settled } from 'inorder/testing';
import { beforeAll, expect, test } from 'vitest';
import { type OrderEvent, ordered } from '../src/orders.ts';

const STATUSES = ['placed', 'paid', 'picked', 'packed', 'shipped', 'delivered'];
const lifeOf = (orderId: string): OrderEvent[] => STATUSES.map((status, i) => ({ orderId, version: i + 1, status }));
const show = async (id: string): Promise<unknown> => (await SELF.fetch(`https://shop/orders/${id}`)).json();

beforeAll(() => applyD1Migrations(env.SHOP_DB, (env as typeof env & { MIGRATIONS: D1Migration[] }).MIGRATIONS));

test.each([1, 2, 3])('shuffled and doubled events reach the projection and the mailer (seed %i)', async (seed) => {
  const ids = ['a', 'b', 'c'].map((name) => `${name}-${seed}`);
  await deliver(ordered, env, 'order-events', ids.flatMap(lifeOf), { seed, duplicate: 0.5 });
  for (const id of ids) expect(await show(id)).toMatchObject({ history: STATUSES, emailed: true });
});

test('an order stops at a lost event, and goes on when that is sent again', async () => {
  const [placed, paid, lost, ...rest] = lifeOf('lossy');
  await deliver(ordered, env, 'order-events', [placed, paid, ...rest]);
  expect(await show('lossy')).toMatchObject({ status: 'paid' });
  await deliver(ordered, env, 'order-events', [lost]);
  expect(await show('lossy')).toMatchObject({ history: STATUSES });
});

test('an unpaid order expires, and a paid one does not', async () => {
  await deliver(ordered, env, 'order-events', [...lifeOf('paid').slice(0, 2), ...lifeOf('unpaid').slice(0, 1)]);
  await expect.poll(() => show('unpaid'), { timeout: 4_000 }).toMatchObject({ expired: true });
  await settled(ordered, env);
  expect(await show('paid')).toMatchObject({ expired: false });
});

test('a rebuild mends the projection', async () => {
  await deliver(ordered, env, 'order-events', lifeOf('spoilt'));
  await env.SHOP_DB.prepare("UPDATE history SET status = 'wrong' WHERE order_id = 'spoilt'").run();
  await ordered.client(env).rebuild('projection');
  await settled(ordered, env);
  expect(await show('spoilt')).toMatchObject({ history: STATUSES });
});
