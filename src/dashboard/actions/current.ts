import { path } from '../api/http.ts';
import type { Conversation } from '../api/types.ts';
import { useGet } from '../state/live.ts';

/** A conversation as it is now, with all its holes, for a dialog that must keep up with it. */
export function useCurrent(seen: Conversation): Conversation {
  return useGet<Conversation>(path`v1/conversations/${seen.conversationId}`).data ?? seen;
}
