// What the type checker must infer, and what it must refuse. This file is never run.
import { deliver, makeTurn } from 'inorder/testing';
import { createInorder, stream } from 'inorder/worker';

type Order = { orderId: string; version: number };
type ShopEnv = { SHOP_DB: D1Database };
type ChatEnv = { MODEL: string };

const orders = stream<Order, ShopEnv>({
  key: (event) => event.orderId,
  fetchMissing: async (orderId, { fromSeq }, env) => (env.SHOP_DB ? [{ orderId, version: fromSeq }] : []),
  async handle(turn, { env, signal }) {
    signal.throwIfAborted();
    return { statements: turn.messages.map(({ body }) => env.SHOP_DB.prepare('').bind(turn.key, body.version)) };
  },
});
const chat = stream<string, ChatEnv, string>({ retryDelays: ['1s', 'forever'], handle: () => ({ reply: 'hello' }) });
const ordered = createInorder({ gapTimeout: '5s', streams: { orders, chat } });

export default ordered.wrap({
  async fetch(_, env) {
    await ordered.streams.orders.append(env, 'o-1', { orderId: 'o-1', version: 1 });
    await deliver(ordered, env, 'orders', [1], { seed: 2 });
    makeTurn('o-1', [{ orderId: 'o-1', version: 1 }]).messages[0]?.body.version.toFixed();
    // @ts-expect-error: not an Order
    await ordered.streams.orders.append(env, 'o-1', 'text');
    // @ts-expect-error: no such stream
    ordered.streams.refunds;
    // @ts-expect-error: no such binding
    env.OTHER;
    const turn = await ordered.streams.chat.reply(env, env.MODEL, 1);
    return new Response(turn?.reply?.toUpperCase());
  },
  queue(batch: MessageBatch<{ to: string }>, env) {
    env.SHOP_DB.prepare('').bind(batch.messages[0]?.body.to);
  },
}) satisfies ExportedHandler<ShopEnv & ChatEnv>;

// @ts-expect-error: a duration has a unit
stream({ gapTimeout: 30 });
// @ts-expect-error: not a policy
stream({ onGap: 'wait' });
// @ts-expect-error: not a setting
createInorder({ streams: {}, gapTimeOut: '1s' });
// @ts-expect-error: a seq is a number
stream<Order>({ seq: (event) => event.orderId });
// @ts-expect-error: `apply` cannot be async
stream<Order>({ apply: async (_, { db }) => db.prepare('') });
// @ts-expect-error: statements go in `statements`
stream<Order, ShopEnv>({ handle: (_, { env }) => [env.SHOP_DB.prepare('')] });
