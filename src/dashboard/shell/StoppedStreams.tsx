import type { VNode } from 'preact';
import type { Stream } from '../api/types.ts';
import { isStopped, streamHref, useStreams } from '../state/streams.ts';
import { Icon } from '../ui/Icon.tsx';
import { WhyStopped } from '../ui/WhyStopped.tsx';

const verdict = ({ state, fault }: Stream): string => (fault === null ? `is ${state}` : 'has a bad setting');

/** A stopped stream leaves no conversation stuck, so nothing else would show it. */
export function StoppedStreams(): VNode | null {
  const streams = useStreams();
  const stopped = streams.filter(isStopped);
  const [first, second] = stopped;
  if (!first) return null;
  return (
    <section class="banner warn" aria-label="Stopped streams">
      <Icon name="warning" />
      <div>
        {stopped.map((stream) => (
          <a key={stream.name} href={streamHref(stream.name)}>
            {streams.length > 1 ? `The stream ${stream.name}` : 'Delivery'} {verdict(stream)}.
          </a>
        ))}
        {!second && <WhyStopped stream={first} />}
      </div>
    </section>
  );
}
