import type { VNode } from 'preact';
import { useContext, useEffect, useRef } from 'preact/hooks';
import { StreamAction } from '../actions/streams.tsx';
import { withQuery } from '../api/http.ts';
import type { Stream } from '../api/types.ts';
import { age, count, DELIVERY } from '../format.ts';
import { route } from '../state/route.ts';
import { StreamsContext } from '../state/streams.ts';
import { Badge } from '../ui/Badge.tsx';
import { Fact } from '../ui/Fact.tsx';
import { Id } from '../ui/Id.tsx';
import { PageHead } from '../ui/Layout.tsx';
import { Loaded } from '../ui/States.tsx';
import { WhyStopped } from '../ui/WhyStopped.tsx';

function Settings({ settings }: Stream): VNode {
  return (
    <details class="settings">
      <summary>Settings in force</summary>
      <dl>
        {Object.entries(settings).map(([name, value]) => (
          <Fact key={name} title={name}>
            {typeof value === 'string' ? value : JSON.stringify(value)}
          </Fact>
        ))}
      </dl>
    </details>
  );
}

function StreamCard({ stream }: { stream: Stream }): VNode {
  const { name, prefix, state, backlog, oldestWaitingMs, running, delivery } = stream;
  const card = useRef<HTMLElement>(null);
  const isLinked = route.value.query.stream === name;
  useEffect(() => {
    if (isLinked) card.current?.scrollIntoView({ block: 'center' });
  }, [isLinked]);
  return (
    <section ref={card} class="card" aria-label={`Stream ${name}`}>
      <div class="entry" aria-current={isLinked ? 'location' : undefined}>
        <div class="entry-head">
          <h2>
            <Id id={name} />
          </h2>
          <Badge word={state} />
          <span class="details">
            <span>
              {prefix ? 'Ids that start with ' : 'Ids that no other stream takes'}
              {prefix && <Id id={prefix} />}
            </span>
            <span>{DELIVERY[delivery]}</span>
          </span>
          <div class="buttons">
            <a class="button" href={withQuery('#/conversations', { stream: name })}>
              Conversations
            </a>
            <StreamAction stream={stream} />
          </div>
        </div>
        <WhyStopped stream={stream} />
      </div>
      <dl class="facts">
        <Fact title="Backlog">{count(backlog)}</Fact>
        <Fact title="Oldest waiting">{backlog > 0 ? age(oldestWaitingMs) : '–'}</Fact>
        <Fact title="Running turns">{count(running)}</Fact>
      </dl>
      <Settings {...stream} />
    </section>
  );
}

export function Streams(): VNode {
  return (
    <>
      <PageHead title="Streams" note="Each has its own settings and slots, and none delays another." />
      <Loaded live={useContext(StreamsContext)}>
        {({ items }) => items.map((stream) => <StreamCard key={stream.name} stream={stream} />)}
      </Loaded>
    </>
  );
}
