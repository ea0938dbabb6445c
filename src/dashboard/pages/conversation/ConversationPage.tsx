import type { VNode } from 'preact';
import { Action } from '../../actions/Action.tsx';
import { erase, pause, replay } from '../../actions/conversations.tsx';
import type { Conversation } from '../../api/types.ts';
import { capital, overlap, seqs } from '../../format.ts';
import { useLive } from '../../state/live.ts';
import { lastList, seqIn } from '../../state/route.ts';
import { Icon } from '../../ui/Icon.tsx';
import { PageHead, Section } from '../../ui/Layout.tsx';
import { Empty, Loaded } from '../../ui/States.tsx';
import { type Excerpt, loadExcerpt } from './excerpt.ts';
import { markedSeqs } from './marks.ts';
import { Seek } from './Seek.tsx';
import { Status } from './Status.tsx';
import { Transcript } from './Transcript.tsx';

const LONG_ID = 48;

function Tools(conversation: Conversation): VNode {
  const { conversationId: id, startSeq, appliedSeq, deliver, paused } = conversation;
  const last = { fromSeq: appliedSeq, toSeq: appliedSeq };
  return (
    <>
      {deliver && !paused && <Action label="Pause" run={() => pause(id)} />}
      {deliver && appliedSeq >= startSeq && (
        <Action label="Replay" run={() => replay(id, last, { fromSeq: startSeq, toSeq: appliedSeq })} />
      )}
      <Action label="Erase" look="danger" run={() => erase(conversation)} />
    </>
  );
}

function Body(excerpt: Excerpt): VNode {
  const { startSeq, headSeq } = excerpt.conversation;
  const marked = markedSeqs();
  const isOutside = marked && !overlap(marked, { fromSeq: startSeq, toSeq: headSeq });
  return (
    <>
      {isOutside && <p class="banner warn">This conversation has no {seqs(marked)}.</p>}
      <Status {...excerpt} />
      {excerpt.runs.length > 0 && (
        <Section title="Transcript" note={seqs(excerpt.span)} tools={<Seek {...excerpt} />}>
          <Transcript {...excerpt} />
        </Section>
      )}
    </>
  );
}

function Unknown(): VNode {
  return (
    <Empty icon="search" title="No such conversation">
      Ids are exact and case-sensitive. It will appear here when its first message is stored.
    </Empty>
  );
}

export function ConversationPage({ id }: { id: string }): VNode {
  const seq = seqIn('seq') ?? seqIn('near');
  const live = useLive(`${seq} in ${id}`, (get) => loadExcerpt(get, id, seq));
  return (
    <>
      <a class="back" href={lastList.value.href}>
        <Icon name="back" /> {capital(lastList.value.section || 'overview')}
      </a>
      <PageHead
        title={<span class={id.length > LONG_ID ? 'id long' : 'id'}>{id}</span>}
        tools={live.data && <Tools {...live.data.conversation} />}
      />
      <Loaded live={live}>{(excerpt) => (excerpt ? <Body {...excerpt} /> : <Unknown />)}</Loaded>
    </>
  );
}
