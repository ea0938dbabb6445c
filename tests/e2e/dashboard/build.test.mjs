import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { bundleDashboard, DIST } from '../../../scripts/build-dashboard.ts';

test('the committed dashboard is what its source builds', async () => {
  const built = await bundleDashboard();
  assert.deepEqual(fs.readdirSync(DIST).sort(), [...built.keys()].sort());
  for (const [name, text] of built) {
    const committed = fs.readFileSync(path.join(DIST, name), 'utf8');
    assert.ok(committed === text, `src/dashboard/dist/${name} is stale. Run: npm run build:dashboard`);
  }
});
