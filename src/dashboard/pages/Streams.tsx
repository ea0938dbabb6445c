import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { RebuildAction, StreamAction } from '../actions/streams.tsx';
import { withQuery } from '../api/http.ts';
import type { Rebuild, Stream } from '../api/types.ts';
import { age, count, DELIVERY, inWords, plural } from '../format.ts';
import { route } from '../state/route.ts';
import { loadedStreams, unit } from '../state/streams.ts';
import { Badge } from '../ui/Badge.tsx';
import { Fact } from '../ui/Fact.tsx';
import { Id } from '../ui/Id.tsx';
import { PageHead } from '../ui/Layout.tsx';
import { Loaded } from '../ui/States.tsx';
import { Ago } from '../ui/Time.tsx';
import { WhyStopped } from '../ui/WhyStopped.tsx';
import { UpcomingList } from './UpcomingList.tsx';

function Progress({ finishedAt, keysRebuilt, eventsApplied, keysLeftAlone, leftAlone }: Rebuild): VNode {
  return (
    <p role="status">
      <b>{finishedAt ? 'Rebuilt' : 'Rebuilding'}</b> {finishedAt && <Ago at={finishedAt} />}:{' '}
      {plural(keysRebuilt, 'key')}, {plural(eventsApplied, 'event')}.
      {keysLeftAlone > 0 &&
        ` ${plural(keysLeftAlone, 'key')} left alone: ${leftAlone.map(({ key, reason }) => `${key} (${inWords(reason)})`).join(', ')}.`}
    </p>
  );
}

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
  const {
    name,
    prefix,
    state,
    backlog,
    oldestWaitingMs,
    running,
    retrying,
    delivery,
    applies,
    heldEvents,
    delayedEvents,
    ties,
  } = stream;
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
            <span>{applies ? 'Events are applied as they come' : DELIVERY[delivery]}</span>
          </span>
          <div class="buttons">
            <a class="button" href={withQuery('#/conversations', { stream: name })}>
              Conversations
            </a>
            <RebuildAction stream={stream} />
            <StreamAction stream={stream} />
          </div>
        </div>
        <WhyStopped stream={stream} />
        {stream.rebuild && <Progress {...stream.rebuild} />}
        {ties > 0 && (
          <p>
            {plural(ties, 'event')} had the same value as the one before, and kept the order of arrival. To break such
            ties, have <code>orderBy</code> give a list, such as a time and then a rank.
          </p>
        )}
      </div>
      <dl class="facts">
        <Fact title="Backlog">
          <a href={withQuery('#/conversations', { state: 'waiting', stream: name })}>{count(backlog)}</a>
        </Fact>
        <Fact title="Oldest waiting">{backlog > 0 ? age(oldestWaitingMs) : '–'}</Fact>
        {!applies && unit.value === 'turn' && (
          <Fact title="Running turns">
            <a href={withQuery('#/turns', { status: 'running', stream: name })}>{count(running)}</a>
          </Fact>
        )}
        <Fact title="Retrying">
          <a href={withQuery('#/turns', { status: 'retrying', stream: name })}>{count(retrying)}</a>
        </Fact>
        {stream.orderedBy === 'value' && <Fact title="Held">{count(heldEvents)}</Fact>}
        {delayedEvents > 0 && <Fact title="Delayed">{count(delayedEvents)}</Fact>}
      </dl>
      {heldEvents + delayedEvents > 0 && <UpcomingList stream={name} />}
      <Settings {...stream} />
    </section>
  );
}

export function Streams(): VNode {
  return (
    <>
      <PageHead title="Streams" note="Each has its own settings and slots, and none delays another." />
      <Loaded live={loadedStreams.value}>
        {({ items }) => items.map((stream) => <StreamCard key={stream.name} stream={stream} />)}
      </Loaded>
    </>
  );
}
