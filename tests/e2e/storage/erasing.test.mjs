import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { gate, pathOf, pick, startInorder, until } from '../support/index.mjs';

const inorder = await startInorder({
  settings: { HISTORY_TURNS: '5', RETRY_DELAYS: 'none', ON_GAP: 'block', GAP_TIMEOUT: '50ms', TURN_MAX_MESSAGES: '1' },
});
after(() => inorder.stop());
const { api, handler, queue } = inorder;

async function erase(id) {
  const response = await api.delete(pathOf(id));
  assert.equal(response.status, 200, response.text);
}

test('no body, reply, error or reject is left anywhere in the database, and others keep theirs', async () => {
  handler.on('gone', ({ messages }) =>
    messages[0].seq === 1 ? { json: { reply: 'secret reply' } } : { status: 500, text: 'secret error' },
  );
  await queue.sendAll([
    ...[1, 2, 3, 6].map((seq) => ({ conversationId: 'gone', seq, body: 'secret body' })),
    { conversationId: 'gone', seq: 7, stray: 'secret reject' },
    { conversationId: 'kept', seq: 1, body: 'harmless' },
  ]);
  await inorder.reaches('gone', { state: 'failed' });
  await queue.send({ conversationId: 'gone', seq: 1, body: 'secret conflict' });
  await inorder.reaches('gone', { state: 'paused' });
  assert.ok((await inorder.tablesHolding('secret')).length >= 3);

  await erase('gone');
  await api.act(pathOf('gone', '/resume'));
  assert.deepEqual(await inorder.tablesHolding('secret'), []);
  assert.deepEqual(pick(await api.conversation('gone'), 'headSeq', 'appliedSeq', 'backlog', 'state', 'missing'), {
    headSeq: 6,
    appliedSeq: 6,
    backlog: 0,
    state: 'idle',
    missing: [],
  });
  assert.equal((await api.list(pathOf('kept', '/messages')))[0].body, 'harmless');
  assert.deepEqual(await api.list('/v1/turns', { status: 'failed' }), []);
});

test('a straggler cannot bring text back, whether its seq was stored or still missing', async () => {
  await queue.sendAll([1, 3].map((seq) => ({ conversationId: 'straggle', seq, body: 'old' })));
  await inorder.reaches('straggle', { state: 'gap' });
  await erase('straggle');
  assert.deepEqual(await api.list('/v1/gaps', { status: 'open' }), []);

  await queue.sendAll([1, 2, 3].map((seq) => ({ conversationId: 'straggle', seq, body: 'revenant' })));
  assert.equal((await api.append('straggle', 'revenant', { seq: 1 })).status, 'duplicate');
  await inorder.flush();
  assert.deepEqual(await inorder.tablesHolding('revenant'), []);
});

test('a turn that is running leaves no reply, and the next is told what was deleted', async () => {
  const running = gate();
  handler.on('mid-turn', async ({ messages }) => {
    if (messages[0].seq !== 2) return { json: { reply: `reply ${messages[0].body}` } };
    await running.opened;
    return { json: { reply: 'confidential' } };
  });
  await api.appendAll([1, 2, 3].map(() => ({ conversationId: 'mid-turn', body: 'confidential' })));
  await until(() => handler.turns('mid-turn').length === 2);
  await erase('mid-turn');
  running.open();
  await api.append('mid-turn', 'afresh');
  await inorder.reaches('mid-turn', { appliedSeq: 4 });
  await inorder.flush();

  const last = handler.callsFor('mid-turn').at(-1);
  assert.deepEqual(handler.seqs('mid-turn'), [1, 2, 4]);
  assert.deepEqual(last.turn.skipped, [{ fromSeq: 2, toSeq: 3, reason: 'deleted' }]);
  assert.doesNotMatch(last.text, /confidential/);
  assert.deepEqual(await inorder.tablesHolding('confidential'), []);
});
