import { findConversation, readFates } from '../../api/conversation.ts';
import { type Get, path, withQuery } from '../../api/http.ts';
import type { Conversation, Gap, Message, Page, Turn } from '../../api/types.ts';
import type { SeqRange } from '../../format.ts';
import { covers, type Run, runsOf } from '../../strip/runs.ts';

/** As many messages as fill one line of the strip on a laptop. */
const MESSAGES = 20;
const HALF = MESSAGES / 2;
/** Room for each message to have a fate of its own, with holes of two kinds between them. */
const FATES = 3 * MESSAGES;
/** Each replay and each restart adds a turn, and long replies make a page short. */
const TURN_PAGES = 5;

/** A conversation may hold millions of messages; the page shows those around one seq. */
export interface Excerpt {
  conversation: Conversation;
  span: SeqRange;
  runs: Run[];
  turns: Turn[];
  moreTurns: boolean;
  /** The seqs to read around for the excerpts before and after this one, where there are any. */
  earlier?: number;
  later?: number;
}

const after = ({ startSeq }: Conversation, fromSeq: number): number | null => (fromSeq > startSeq ? fromSeq - 1 : null);

async function readRuns(get: Get, conversation: Conversation, fromSeq: number): Promise<Run[]> {
  const { conversationId: id, headSeq } = conversation;
  if (fromSeq > headSeq) return [];
  const query = { afterSeq: after(conversation, fromSeq), limit: MESSAGES };
  const { items, nextCursor } = await get<Page<Message>>(withQuery(path`v1/conversations/${id}/messages`, query));
  // What was appended since the summary was read waits for the next refresh.
  const toSeq = nextCursor === null ? headSeq : Math.min(headSeq, items.at(-1)?.seq ?? headSeq);
  return runsOf(conversation, await readFates(get, id, { fromSeq, toSeq }, FATES), items);
}

async function readTurns(
  get: Get,
  conversation: Conversation,
  span: SeqRange,
): Promise<Pick<Excerpt, 'turns' | 'moreTurns'>> {
  const list = path`v1/conversations/${conversation.conversationId}/turns`;
  const query = { afterSeq: after(conversation, span.fromSeq), throughSeq: span.toSeq, superseded: true };
  const turns: Turn[] = [];
  let cursor: string | null = null;
  for (let pages = 0; pages < TURN_PAGES; pages++) {
    const page: Page<Turn> = await get(withQuery(list, { ...query, cursor }));
    turns.push(...page.items);
    cursor = page.nextCursor;
    if (cursor === null) break;
  }
  return { turns, moreTurns: cursor !== null };
}

/** Steps over a wide hole: paging through it would show the same messages again and again. */
async function seqBefore(get: Get, conversation: Conversation, { fromSeq, gapId }: Run): Promise<number | undefined> {
  if (fromSeq <= conversation.startSeq) return undefined;
  const gap = gapId ? await get<Gap>(path`v1/gaps/${gapId}`) : null;
  const holes = [...conversation.missing, ...(gap?.lost ?? [])];
  const hole = holes.find((range) => covers(range, fromSeq - MESSAGES) && covers(range, fromSeq - 1));
  return Math.max(0, hole?.fromSeq ?? fromSeq - HALF);
}

/** Reads around `seq`, or else around the cursor. Gives null for an unknown conversation. */
export async function loadExcerpt(get: Get, id: string, seq?: number): Promise<Excerpt | null> {
  const conversation = await findConversation(get, id);
  if (!conversation) return null;
  const { startSeq, appliedSeq, headSeq } = conversation;
  const wanted = Math.min(seq ?? appliedSeq + 1, headSeq);
  let runs = await readRuns(get, conversation, Math.max(startSeq, Math.min(wanted - HALF, headSeq - MESSAGES + 1)));
  // Large messages make a page short, and it may end before the seq that was asked for.
  if ((runs.at(-1)?.toSeq ?? wanted) < wanted) runs = await readRuns(get, conversation, wanted);

  const [first, last] = [runs[0], runs.at(-1)];
  const span = { fromSeq: first?.fromSeq ?? startSeq, toSeq: last?.toSeq ?? headSeq };
  if (!first) return { conversation, span, runs, turns: [], moreTurns: false };
  const [turns, earlier] = await Promise.all([readTurns(get, conversation, span), seqBefore(get, conversation, first)]);
  const later = span.toSeq < headSeq ? span.toSeq + 1 + HALF : undefined;
  return { conversation, span, runs, ...turns, earlier, later };
}
