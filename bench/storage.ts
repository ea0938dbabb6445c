// Measures how much the database grows for each message, by the size of its body.
import { randomUUID } from 'node:crypto';
import { withInorder } from './harness.ts';
import { table } from './report.ts';
import { range } from './util.ts';

const BODY_SIZES = [50, 200, 500, 900, 1000, 1400, 2100, 4200, 10_000, 100_000];
const REQUEST_BYTES = 1_000_000;
const MESSAGES_EACH = 10;

export async function countStorage(): Promise<void> {
  const rows = [['Body, in bytes', 'Stored, with its turn', 'With a reply of the same size']];
  for (const size of BODY_SIZES) {
    const figures = [size, await bytesEach(size, false), await bytesEach(size, true)];
    rows.push(figures.map((figure) => Math.round(figure).toLocaleString('en')));
  }
  console.log(`\n${table(rows)}`);
}

function bytesEach(size: number, replies: boolean): Promise<number> {
  return withInorder({ settings: { TURN_MAX_MESSAGES: '1' } }, async (inorder) => {
    // Enough that a part-filled last page hardly shows.
    const conversations = range(size < 5000 ? 100 : 10).map(() => randomUUID());
    const body = 'x'.repeat(size - '""'.length);
    const envelopes = range(MESSAGES_EACH).flatMap(() =>
      conversations.map((conversationId) => ({ conversationId, body })),
    );
    inorder.handler.respond = () => (replies ? { json: { reply: body } } : {});

    const before = await inorder.databaseBytes();
    const perRequest = Math.floor(REQUEST_BYTES / (size + 100));
    for (let i = 0; i < envelopes.length; i += perRequest)
      await inorder.api.appendAll(envelopes.slice(i, i + perRequest));
    await inorder.drained({ timeoutMs: 300_000 });
    return ((await inorder.databaseBytes()) - before) / envelopes.length;
  });
}
