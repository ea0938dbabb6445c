import type { SeqRange } from '../format.ts';
import { ApiError, type Get, orNull, path, withQuery } from './http.ts';
import type { Conversation, Fate, Page } from './types.ts';

/**
 * Reads a conversation from the list, where an id sorts before all that it is a prefix of. The list looks
 * for holes only near the cursor; the conversation's own route would read its whole buffer at every refresh.
 */
export async function findConversation(get: Get, id: string): Promise<Conversation | null> {
  try {
    const { items } = await get<Page<Conversation>>(withQuery('v1/conversations', { prefix: id, limit: 1 }));
    return items.find(({ conversationId }) => conversationId === id) ?? null;
  } catch (thrown) {
    // A list needs every database, and the conversation's own route needs only its own.
    if (thrown instanceof ApiError && thrown.status === 503)
      return orNull(get<Conversation>(path`v1/conversations/${id}`));
    throw thrown;
  }
}

/** What has become of each seq of a span, as at most `limit` ranges from its start. */
export async function readFates(get: Get, id: string, span: SeqRange, limit: number): Promise<Fate[]> {
  return (await get<Page<Fate>>(withQuery(path`v1/conversations/${id}/fates`, { ...span, limit }))).items;
}
