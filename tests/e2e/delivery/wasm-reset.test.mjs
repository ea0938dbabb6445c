// The standalone Worker, when the runtime terminates its Wasm instance.
import { test } from 'node:test';
import { startInorderFor } from '../support/index.mjs';
import { assertSurvivesResets, QUICK_RECOVERY } from '../support/resets.mjs';

test('after a reset of the Wasm instance, the next request, batch and alarm work, and nothing is lost', async (t) => {
  const inorder = await startInorderFor(t, { probe: true, settings: QUICK_RECOVERY });
  await assertSurvivesResets(inorder.probe, {
    request: (seq) => inorder.api.append('c', null, { seq }),
    queue: (seq) => inorder.queue.send({ conversationId: 'c', seq }),
    async applied() {
      const sql =
        'SELECT seq FROM inorder_messages WHERE seq <= (SELECT applied_seq FROM inorder_conversations) ORDER BY seq';
      return (await inorder.sql(sql)).map(({ seq }) => seq);
    },
  });
});
