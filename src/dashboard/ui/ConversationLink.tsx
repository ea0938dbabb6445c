import type { VNode } from 'preact';
import type { SeqRange } from '../format.ts';
import { conversationHref } from '../state/route.ts';

export function ConversationLink({ id, marked }: { id: string; marked?: SeqRange }): VNode {
  return (
    <a class="id" title={id} href={conversationHref(id, marked)}>
      {id}
    </a>
  );
}
