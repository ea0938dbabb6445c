import type { VNode } from 'preact';
import { conversationHref } from '../state/route.ts';

/** `seq` opens the conversation at that place rather than at its cursor. */
export function ConversationLink({ id, seq }: { id: string; seq?: number }): VNode {
  return (
    <a class="id" title={id} href={conversationHref(id, seq)}>
      {id}
    </a>
  );
}
