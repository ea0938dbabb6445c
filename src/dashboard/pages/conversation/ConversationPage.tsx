import type { VNode } from 'preact';
import { Action } from '../../actions/Action.tsx';
import { erase, forget, pause, replay } from '../../actions/conversations.tsx';
import { truncate } from '../../actions/truncate.tsx';
import { withQuery } from '../../api/http.ts';
import type { Conversation } from '../../api/types.ts';
import { capital, overlap, seqs } from '../../format.ts';
import { useLive } from '../../state/live.ts';
import { lastList, seqIn } from '../../state/route.ts';
import { allowsReplay, streams } from '../../state/streams.ts';
import { Icon } from '../../ui/Icon.tsx';
import { PageHead, Section } from '../../ui/Layout.tsx';
import { Empty, Loaded } from '../../ui/States.tsx';
import { UpcomingList } from '../UpcomingList.tsx';
import { type Excerpt, loadExcerpt } from './excerpt.ts';
import { markedSeqs } from './marks.ts';
import { OwnGaps } from './OwnGaps.tsx';
import { OwnRejects } from './OwnRejects.tsx';
import { Seek } from './Seek.tsx';
import { Status } from './Status.tsx';
import { Transcript } from './Transcript.tsx';

const LONG_ID = 48;

function Tools(conversation: Conversation): VNode {
  const { conversationId: id, startSeq, appliedSeq, missingCount, deliver, paused } = conversation;
  const last = { fromSeq: appliedSeq, toSeq: appliedSeq };
  return (
    <>
      {deliver && !paused && <Action label="Pause" run={() => pause(id)} />}
      {deliver && appliedSeq >= startSeq && allowsReplay(conversation.stream) && (
        <Action label="Replay" run={() => replay(id, last, { fromSeq: startSeq, toSeq: appliedSeq })} />
      )}
      {missingCount > 0 && !conversation.looksWild && <Action label="Truncate" run={() => truncate(id)} />}
      <Action label="Erase" look="danger" run={() => erase(conversation)} />
      <Action label="Forget" look="danger" run={() => forget(conversation)} />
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
      <OwnGaps id={excerpt.conversation.conversationId} />
      {excerpt.runs.length > 0 && (
        <Section title="Transcript" note={seqs(excerpt.span)} tools={<Seek {...excerpt} />}>
          <Transcript {...excerpt} />
        </Section>
      )}
    </>
  );
}

/** A delayed event may be all that there is of its key. */
function ToCome({ id }: { id: string }): VNode | null {
  const stream = streams.value.findLast(({ prefix }) => id.startsWith(prefix));
  if (!stream || stream.heldEvents + stream.delayedEvents === 0) return null;
  return (
    <div class="card">
      <UpcomingList stream={stream.name} only={id.slice(stream.prefix.length)} />
    </div>
  );
}

function Unknown(): VNode {
  return (
    <Empty icon="search" title="No such conversation">
      No message with this exact id has been accepted. It will appear here when one is.
    </Empty>
  );
}

const RELATED = [
  { title: 'missing messages', list: '#/gaps', status: 'missing' },
  { title: 'late messages', list: '#/gaps', status: 'late' },
  { title: 'failures', list: '#/turns' },
  { title: 'alerts', list: '#/alerts' },
];

/** The transcript shows only some seqs, and these lists cover them all. */
function Related({ id }: { id: string }): VNode {
  return (
    <span class="related">
      Look up its
      {RELATED.map(({ title, list, status }) => (
        <a key={title} href={withQuery(list, { status, conversation: id })}>
          {title}
        </a>
      ))}
    </span>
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
        note={<Related id={id} />}
        tools={live.data && <Tools {...live.data.conversation} />}
      />
      <Loaded live={live}>{(excerpt) => (excerpt ? <Body {...excerpt} /> : <Unknown />)}</Loaded>
      <ToCome id={id} />
      <OwnRejects id={id} />
    </>
  );
}
