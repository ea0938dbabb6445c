import { findConversation } from '../../api/conversation.ts';
import { type Get, path, withQuery } from '../../api/http.ts';
import type { Conversation, Gap, Message, Page, Turn } from '../../api/types.ts';
import { overlap, type SeqRange } from '../../format.ts';
import { covers, type Run, runsOf } from '../../strip/runs.ts';

/** As many messages as fill one line of the strip on a laptop. */
const MESSAGES = 20;
const HALF = MESSAGES / 2;
/** Room for a turn per message, and for a replay of each. */
const TURNS = 2 * MESSAGES + 1;
const GAPS = 100;

/** A conversation may hold millions of messages; the page shows those around one seq. */
export interface Excerpt {
  conversation: Conversation;
  span: SeqRange;
  runs: Run[];
  turns: Turn[];
  gaps: Gap[];
}

/** Reads around `seq`, or else around the cursor. Gives null for an unknown conversation. */
export async function loadExcerpt(get: Get, id: string, seq?: number): Promise<Excerpt | null> {
  const base = path`v1/conversations/${id}`;
  const conversation = await findConversation(get, id);
  if (!conversation) return null;
  const { startSeq, appliedSeq, headSeq } = conversation;
  const fromSeq = Math.max(startSeq, Math.min((seq ?? appliedSeq + 1) - HALF, headSeq - MESSAGES + 1));
  const afterSeq = fromSeq > startSeq ? fromSeq - 1 : null;
  const [messages, turns, gaps] = await Promise.all([
    get<Page<Message>>(withQuery(`${base}/messages`, { afterSeq, limit: MESSAGES })),
    get<Page<Turn>>(withQuery(`${base}/turns`, { afterSeq, limit: TURNS })),
    get<Page<Gap>>(withQuery('v1/gaps', { conversationId: id, order: 'newest', limit: GAPS })),
  ]);
  // What was appended since the summary was read waits for the next refresh.
  const known = messages.items.filter((message) => message.seq <= headSeq);
  const span = { fromSeq, toSeq: messages.nextCursor === null ? headSeq : (known.at(-1)?.seq ?? headSeq) };
  return {
    conversation,
    span,
    runs: runsOf(span, conversation, known, gaps.items),
    turns: turns.items.filter((turn) => overlap(turn, span)),
    gaps: gaps.items,
  };
}

/** The seqs to read around for the excerpts before and after this one, where there are any. */
export function neighbours({ conversation, span, gaps }: Excerpt): { earlier?: number; later?: number } {
  // Paging through a wide hole would show the same messages again and again.
  const holes = [...conversation.missing, ...gaps.filter((gap) => gap.status === 'skipped')];
  const hole = holes.find((range) => covers(range, span.fromSeq - MESSAGES) && covers(range, span.fromSeq - 1));
  return {
    earlier: span.fromSeq > conversation.startSeq ? Math.max(0, hole?.fromSeq ?? span.fromSeq - HALF) : undefined,
    later: span.toSeq < conversation.headSeq ? span.toSeq + 1 + HALF : undefined,
  };
}
