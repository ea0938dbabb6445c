import type { VNode } from 'preact';
import { GAP_LISTS } from '../../api/gaps.ts';
import { type Get, withQuery } from '../../api/http.ts';
import type { Gap, Page } from '../../api/types.ts';
import { count } from '../../format.ts';
import { useLive } from '../../state/live.ts';
import { useStats } from '../../state/stats.ts';
import { Section } from '../../ui/Layout.tsx';
import { List } from '../../ui/List.tsx';
import { Empty, Loaded } from '../../ui/States.tsx';
import { GapRow } from './GapRow.tsx';

const SHOWN = 4;

interface Outstanding {
  gaps: Gap[];
  more: boolean;
}

async function load(get: Get): Promise<Outstanding> {
  const lists = [GAP_LISTS.open, GAP_LISTS.late, GAP_LISTS.missing];
  const pages = await Promise.all(lists.map((list) => get<Page<Gap>>(withQuery('v1/gaps', { ...list, limit: SHOWN }))));
  // One gap can be in all three.
  const gaps = [...new Map(pages.flatMap(({ items }) => items.map((gap) => [gap.id, gap] as const))).values()];
  return { gaps: gaps.slice(0, SHOWN), more: gaps.length > SHOWN || pages.some((page) => page.nextCursor !== null) };
}

/** Open gaps, then skipped ones that nobody has dealt with: with `ON_GAP=skip` a gap is never seen open. */
export function LatestGaps(): VNode {
  const live = useLive('latest gaps', load);
  const { gaps = [], more } = live.data ?? {};
  const open = Math.max(useStats().data?.openGaps ?? 0, gaps.filter((gap) => gap.status === 'open').length);
  const note = `${open > 0 ? `${count(open)} open` : 'No open gaps'}${more ? ` · only ${SHOWN} are shown here` : ''}`;
  const all = open > 0 ? '#/gaps' : '#/gaps?status=skipped';
  return (
    <Section title="Gaps" note={gaps.length > 0 && note} tools={gaps.length > 0 && <a href={all}>All gaps</a>}>
      <Loaded live={live}>
        {() =>
          gaps.length > 0 ? (
            <div class="card">
              <List rows={gaps}>{(gap) => <GapRow gap={gap} />}</List>
            </div>
          ) : (
            <Empty title="No open gaps" tone="good">
              No conversation is waiting for an overdue message.
            </Empty>
          )
        }
      </Loaded>
    </Section>
  );
}
