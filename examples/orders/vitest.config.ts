import { cloudflareTest, readD1Migrations } from '@cloudflare/vitest-plugin';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  plugins: [
    cloudflareTest({
      wrangler: { configPath: './wrangler.jsonc' },
      miniflare: {
        // A test that drops an event would otherwise wait 30 s for it.
        bindings: { MIGRATIONS: await readD1Migrations('./migrations'), INORDER_GAP_TIMEOUT: '200ms' },
      },
    }),
  ],
});
