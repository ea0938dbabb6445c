import { parseExact, stringifyExact } from '../worker/exact.ts';
import type { StreamTurn } from '../worker/stream.ts';

/**
 * A turn to call your handler with. `events` become its messages, numbered from `fromSeq`. Any
 * field of a turn can be given too, such as `attempt`, `skipped` or `history`.
 */
export function makeTurn<Event, Reply = unknown>(
  key: string,
  events: readonly Event[],
  { fromSeq = 1, ...fields }: { fromSeq?: number } & Partial<StreamTurn<Event, Reply>> = {},
): StreamTurn<Event, Reply> {
  if (events.length === 0) throw new TypeError('A turn has at least one event.');
  const stream = fields.stream ?? 'test';
  const now = Date.now();
  return {
    id: `turn-${key}-${fromSeq}`,
    stream,
    key,
    conversationId: `${stream}:${key}`,
    database: 'DB',
    attempt: 1,
    token: 'test',
    leaseExpiresAt: new Date(now + 30_000).toISOString(),
    replay: false,
    outOfOrder: false,
    messages: events.map((event, index) => ({
      seq: fromSeq + index,
      parentSeq: Math.max(0, fromSeq + index - 1),
      // A handler gets what was stored, which is JSON: a Date arrives as a string.
      body: parseExact<Event>(stringifyExact(event, 'event')),
      receivedAt: new Date(now).toISOString(),
    })),
    skipped: [],
    history: [],
    ...fields,
  };
}
