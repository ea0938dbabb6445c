import type { FunctionComponent } from 'preact';
import type { Stats } from '../api/types.ts';
import { Alerts } from '../pages/Alerts.tsx';
import { Conversations } from '../pages/Conversations.tsx';
import { Gaps } from '../pages/Gaps.tsx';
import { Overview } from '../pages/overview/Overview.tsx';
import { Rejects } from '../pages/Rejects.tsx';
import { Streams } from '../pages/Streams.tsx';
import { Turns } from '../pages/Turns.tsx';
import { countIn, STUCK } from '../state/stats.ts';
import { unit } from '../state/streams.ts';
import type { Tone } from '../ui/Badge.tsx';
import type { IconName } from '../ui/Icon.tsx';

interface Section {
  path: string;
  title: string;
  icon: IconName;
  Page: FunctionComponent;
  /** The things in the section that want attention. The first with a count is shown, and the link opens its list. */
  badges?: { tone: Tone; meaning: string; count: (stats: Stats) => number; query?: string }[];
}

export const SECTIONS: Section[] = [
  { path: '', title: 'Overview', icon: 'overview', Page: Overview },
  {
    path: 'conversations',
    title: 'Conversations',
    icon: 'conversations',
    Page: Conversations,
    badges: [{ tone: 'warn', meaning: 'stuck', count: (stats) => countIn(stats, STUCK), query: '?state=stuck' }],
  },
  {
    path: 'gaps',
    title: 'Gaps',
    icon: 'gaps',
    Page: Gaps,
    badges: [
      { tone: 'bad', meaning: 'missing', count: (stats) => stats.missingMessages, query: '?status=missing' },
      { tone: 'bad', meaning: 'late', count: (stats) => stats.undeliveredMessages, query: '?status=late' },
    ],
  },
  {
    path: 'turns',
    title: 'Turns',
    icon: 'turns',
    Page: Turns,
    badges: [{ tone: 'bad', meaning: 'failed', count: (stats) => stats.failedTurns }],
  },
  {
    path: 'rejects',
    title: 'Rejects',
    icon: 'rejects',
    Page: Rejects,
    badges: [{ tone: 'warn', meaning: 'kept', count: (stats) => stats.rejects }],
  },
  {
    path: 'alerts',
    title: 'Alerts',
    icon: 'alerts',
    Page: Alerts,
    badges: [{ tone: 'plain', meaning: 'new', count: (stats) => stats.unacknowledgedAlerts }],
  },
  { path: 'streams', title: 'Streams', icon: 'streams', Page: Streams },
];

export function titleOf(path: string): string {
  if (path === 'turns' && unit.value === 'event') return 'Failures';
  return SECTIONS.find((section) => section.path === path)?.title ?? 'Not found';
}
