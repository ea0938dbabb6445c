// What needs a real connection or a real crash. The rules of leases are in tests/native/delivery.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { gate, pathOf, pick, range, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({ settings: { LEASE: '2s', SWEEP_INTERVAL: '1s', RETRY_DELAYS: '10ms,10ms' } });
after(() => inorder.stop());
const { api, handler } = inorder;
const never = gate().opened;

describe('a crash', () => {
  test('20 turns in flight all finish after a restart, with no request to prompt them', async () => {
    const ids = range(1, 20).map((n) => `crash-${n}`);
    for (const id of ids) handler.on(id, ({ attempt }) => (attempt === 1 ? never : {}));
    await api.appendAll(ids.map((conversationId) => ({ conversationId })));
    await until(() => ids.every((id) => handler.turns(id).length === 1));

    await inorder.restart();
    await until(() => ids.every((id) => handler.turns(id).length === 2));
    for (const id of ids) {
      const [first, second] = handler.turns(id);
      assert.deepEqual(pick(second, 'id', 'attempt'), { id: first.id, attempt: 2 });
      await inorder.reaches(id, { appliedSeq: 1, state: 'idle' });
    }
  });
});

test('a call that hangs fails at TURN_TIMEOUT, and the turn is tried again', async () => {
  await inorder.restart({ TURN_TIMEOUT: '1s', RETRY_DELAYS: '10ms,forever' });
  handler.on('hangs', ({ attempt }) => (attempt === 1 ? never : { json: { reply: 'second try' } }));
  await api.append('hangs', 'x');
  await inorder.reaches('hangs', { appliedSeq: 1 });
  assert.deepEqual(
    (await api.list(pathOf('hangs', '/turns'))).map(({ reply }) => reply),
    ['second try'],
  );
});
