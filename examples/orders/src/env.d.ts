// `wrangler types` would write this from wrangler.jsonc.
declare namespace Cloudflare {
  interface Env {
    SHOP_DB: D1Database;
    ORDER_EVENTS: Queue;
    PAYMENT_TIME: `${number}${'ms' | 's' | 'm'}`;
  }
}
