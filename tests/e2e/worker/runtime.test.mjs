// What only the real runtime can do to a user's Worker: kill it, and trace it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertSpans } from '../support/traces.mjs';
import { numbered, range, until } from '../support/util.mjs';
import { startApp } from './start.mjs';

test('through SIGKILLs with batches in flight, each event and each follow-up is applied once, in order', async (t) => {
  const [keys, seqs] = [numbered('k', 20), range(1, 30)];
  const events = seqs.flatMap((n) => keys.map((id) => ({ id, n, emit: ['followUps', `${id} next`, { n }] })));
  // A stride that shares no factor with their number visits every event, out of order.
  const shuffled = events.map((_, place) => events[(place * 67) % events.length]);
  const unacknowledged = new Set(range(0, 29).map((n) => shuffled.slice(n * 20, n * 20 + 20)));

  let app = await startApp({}, 'shop.mjs');
  t.after(() => app.stop());
  const send = (batch) => app.send('orders', ...batch).then(() => unacknowledged.delete(batch));
  for (const _ of range(1, 5)) {
    const inFlight = [...unacknowledged].slice(0, 8).map(send);
    const ended = Promise.allSettled(inFlight);
    await Promise.any(inFlight);
    await Promise.all([app.kill(), ended]);
    app = await startApp({}, 'shop.mjs', app);
  }
  for (const batch of unacknowledged) await send(batch);
  await app.events.scheduled({ cron: '0-59 * * * *' });

  for (const key of keys.flatMap((id) => [id, `${id} next`])) {
    await until(async () => (await app.rows(key)).length >= seqs.length, { what: key, timeoutMs: 90_000 });
    assert.deepEqual(await app.rows(key), seqs, key);
  }
});

test('a batch and a turn are spans in the traces, with no key or body in them', async (t) => {
  const app = await startApp({}, 'shop.mjs', { traced: true });
  t.after(() => app.stop());
  await app.send('orders', { id: 'secret key', n: 1, value: 'secret body' });
  await app.do('append', 'built', 'secret key', { by: 'statement', text: 'secret body' });

  await assertSpans(app.logLines);
});
