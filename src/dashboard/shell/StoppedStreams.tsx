import type { VNode } from 'preact';
import { isStopped, streamHref, streams } from '../state/streams.ts';
import { Icon } from '../ui/Icon.tsx';
import { WhyStopped } from '../ui/WhyStopped.tsx';

/** A stopped stream leaves no conversation stuck, so nothing else would show it. */
export function StoppedStreams(): VNode | null {
  const stopped = streams.value.filter(isStopped);
  const [first] = stopped;
  if (!first) return null;
  return (
    <section class="banner warn" aria-label="Stopped streams">
      <Icon name="warning" />
      <div>
        {stopped.map((stream) => (
          <a key={stream.name} href={streamHref(stream.name)}>
            {streams.value.length > 1 ? `The stream ${stream.name}` : 'Delivery'} is {stream.state}.
          </a>
        ))}
        {stopped.every(({ fault }) => stopped.length === 1 || (fault && fault === first.fault)) && (
          <WhyStopped stream={first} />
        )}
      </div>
    </section>
  );
}
