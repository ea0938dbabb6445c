import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { Dialog } from '../actions/Dialog.tsx';
import { Notice } from '../actions/Notice.tsx';
import { notice, question } from '../actions/run.ts';
import type { Page, Stats, Stream } from '../api/types.ts';
import { ConversationPage } from '../pages/conversation/ConversationPage.tsx';
import { syncClock } from '../state/clock.ts';
import { refreshAll, useGet, useLive } from '../state/live.ts';
import { route } from '../state/route.ts';
import { countIn, STUCK, StatsContext } from '../state/stats.ts';
import { loadedStreams } from '../state/streams.ts';
import { PageHead } from '../ui/Layout.tsx';
import { Health } from './Health.tsx';
import { Sidebar } from './Sidebar.tsx';
import { StoppedStreams } from './StoppedStreams.tsx';
import { SECTIONS, titleOf } from './sections.ts';

const STREAMS_EVERY_MS = 9000;

function CurrentPage(): VNode {
  const { section, id } = route.value;
  if (section === 'conversations' && id !== null) return <ConversationPage key={id} id={id} />;
  const Current = SECTIONS.find(({ path }) => path === section)?.Page;
  if (Current) return <Current />;
  return <PageHead title="No such page" note={<a href="#/">Go to the overview</a>} />;
}

/** The tab's title counts what is stuck. It names no conversation, to keep ids out of window lists. */
function useTitle(stats?: Stats): void {
  const stuck = stats ? countIn(stats, STUCK) : 0;
  const page = titleOf(route.value.section);
  useEffect(() => {
    document.title = `${stuck > 0 ? `(${stuck}) ` : ''}${page} · inorder`;
    return () => {
      document.title = 'inorder';
    };
  }, [stuck, page]);
}

export function Shell(): VNode {
  const main = useRef<HTMLElement>(null);
  const stats = useLive('stats', async (get) => {
    const fresh = await get<Stats>('v1/stats');
    syncClock(fresh.now);
    return fresh;
  });
  useTitle(stats.data);
  const streams = useGet<Page<Stream>>('v1/streams', route.value.section === 'streams' ? undefined : STREAMS_EVERY_MS);

  useLayoutEffect(() => {
    loadedStreams.value = streams;
  }, [streams.data, streams.error]);

  // A hash change loads no document, so do what a load would: start from the top, with fresh counts.
  const { section, id, query } = route.value;
  useLayoutEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
    question.value = null;
    notice.value = null;
    void refreshAll();
  }, [section, id, query.cursor]);

  return (
    <StatsContext.Provider value={stats}>
      <Sidebar />
      <main ref={main} class="page" tabIndex={-1}>
        <Health />
        {section !== 'streams' && <StoppedStreams />}
        <CurrentPage />
        <Notice />
      </main>
      {question.value && <Dialog key={question.value} asked={question.value} />}
    </StatsContext.Provider>
  );
}
