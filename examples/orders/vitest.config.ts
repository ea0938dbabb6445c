import { cloudflareTest, readD1Migrations } from '@cloudflare/vitest-plugin';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  plugins: [
    cloudflareTest({
      wrangler: { configPath: './wrangler.jsonc' },
      miniflare: {
        // The tests would otherwise wait 30 s for a lost event, and 30 minutes for a payment.
        bindings: {
          MIGRATIONS: await readD1Migrations('./migrations'),
          INORDER_GAP_TIMEOUT: '200ms',
          PAYMENT_TIME: '300ms',
        },
      },
    }),
  ],
});
