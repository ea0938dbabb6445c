import { applyD1Migrations, type D1Migration, SELF } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { deliver, makeTurn, settled } from 'inorder/testing';
import { beforeAll, expect, test } from 'vitest';
import { applyEvents, type OrderEvent, ordered } from '../src/orders.ts';

const STATUSES = ['placed', 'paid', 'picked', 'packed', 'shipped', 'delivered'];
const lifeOf = (orderId: string): OrderEvent[] => STATUSES.map((status, i) => ({ orderId, version: i + 1, status }));

async function historyOf(orderId: string): Promise<string[]> {
  const query = env.SHOP_DB.prepare('SELECT status FROM order_history WHERE order_id = ? ORDER BY position');
  return (await query.bind(orderId).raw<[string]>()).flat();
}

beforeAll(() => applyD1Migrations(env.SHOP_DB, (env as typeof env & { MIGRATIONS: D1Migration[] }).MIGRATIONS));

test('the handler, called alone, writes a row for each event', async () => {
  const turn = makeTurn('unit', lifeOf('unit').slice(0, 2));
  const handled = await applyEvents(turn, { env, signal: new AbortController().signal });
  await env.SHOP_DB.batch([...(handled?.statements ?? [])]);
  expect(await historyOf('unit')).toEqual(['placed', 'paid']);
});

test.each([1, 2, 3])('shuffled and doubled events are applied once, in order (seed %i)', async (seed) => {
  const orders = ['a', 'b', 'c'].map((name) => `${name}-${seed}`);
  await deliver(ordered, env, 'order-events', orders.flatMap(lifeOf), { seed, duplicate: 0.5 });
  for (const order of orders) expect(await historyOf(order)).toEqual(STATUSES);
});

test('an order stops at a lost event, and goes on when that is sent again', async () => {
  const { dropped } = await deliver(ordered, env, 'order-events', lifeOf('lossy'), { seed: 1, drop: 0.4 });
  expect(await historyOf('lossy')).toEqual(STATUSES.slice(0, dropped[0].version - 1));

  await deliver(ordered, env, 'order-events', dropped);
  expect(await historyOf('lossy')).toEqual(STATUSES);
});

test('placing an order twice stores it once', async () => {
  const place = () => SELF.fetch('https://shop/orders/twice', { method: 'PUT', body: '{"email":"ada@example.com"}' });
  expect(await (await place()).json()).toMatchObject({ seq: 1, status: 'stored' });
  expect(await (await place()).json()).toMatchObject({ seq: 1, status: 'duplicate' });
  await settled(ordered, env);
  const order = await SELF.fetch('https://shop/orders/twice');
  expect(await order.json()).toMatchObject({ status: 'placed', history: [{ version: 1 }] });
});
