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
import type { Tone } from '../ui/Badge.tsx';
import type { IconName } from '../ui/Icon.tsx';

interface Section {
  path: string;
  title: string;
  icon: IconName;
  Page: FunctionComponent;
  /** How many things in the section want attention. */
  badge?: { tone: Tone; meaning: string; count: (stats: Stats) => number };
}

export const SECTIONS: Section[] = [
  { path: '', title: 'Overview', icon: 'overview', Page: Overview },
  {
    path: 'conversations',
    title: 'Conversations',
    icon: 'conversations',
    Page: Conversations,
    badge: { tone: 'warn', meaning: 'stuck', count: (stats) => countIn(stats, STUCK) },
  },
  {
    path: 'gaps',
    title: 'Gaps',
    icon: 'gaps',
    Page: Gaps,
    badge: {
      tone: 'bad',
      meaning: 'missing or late',
      count: (stats) => stats.missingMessages + stats.undeliveredMessages,
    },
  },
  {
    path: 'turns',
    title: 'Turns',
    icon: 'turns',
    Page: Turns,
    badge: { tone: 'bad', meaning: 'failed', count: (stats) => stats.failedTurns },
  },
  {
    path: 'rejects',
    title: 'Rejects',
    icon: 'rejects',
    Page: Rejects,
    badge: { tone: 'warn', meaning: 'kept', count: (stats) => stats.rejects },
  },
  {
    path: 'alerts',
    title: 'Alerts',
    icon: 'alerts',
    Page: Alerts,
    badge: { tone: 'plain', meaning: 'new', count: (stats) => stats.unacknowledgedAlerts },
  },
  { path: 'streams', title: 'Streams', icon: 'streams', Page: Streams },
];
