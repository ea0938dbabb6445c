import type { VNode } from 'preact';
import { compact } from '../format.ts';
import { route } from '../state/route.ts';
import { canAct, signOut } from '../state/session.ts';
import { useStats } from '../state/stats.ts';
import { streams } from '../state/streams.ts';
import { theme, toggleTheme } from '../state/theme.ts';
import { Icon } from '../ui/Icon.tsx';
import { Brand } from './Brand.tsx';
import { SECTIONS, titleOf } from './sections.ts';

export function Sidebar(): VNode {
  const { data: stats, error } = useStats();
  const [connection, tone] = error ? ['Offline', 'bad'] : stats ? ['Live', 'good'] : ['Connecting', 'plain'];
  const hasStreams = streams.value.length > 1;
  const sections = SECTIONS.filter(({ path }) => path !== 'streams' || hasStreams);
  const otherTheme = theme.value === 'dark' ? 'light' : 'dark';
  return (
    <header class="sidebar">
      <Brand />
      <nav aria-label="Sections">
        {sections.map(({ path, icon, badges }) => {
          const badge = stats && badges?.find(({ count }) => count(stats) > 0);
          const total = stats && badge ? badge.count(stats) : 0;
          return (
            <a
              key={path}
              href={`#/${path}${badge?.query ?? ''}`}
              aria-current={path === route.value.section ? 'page' : undefined}
            >
              <Icon name={icon} />
              <span>{titleOf(path)}</span>
              {badge && (
                <small class={badge.tone} title={`${total} ${badge.meaning}`}>
                  {compact(total)}
                  <span class="unseen"> {badge.meaning}</span>
                </small>
              )}
            </a>
          );
        })}
      </nav>
      <div class="account">
        <span class={`pulse ${tone}`}>
          {connection}
          {!canAct.value && ' · read only'}
        </span>
        <button type="button" class="quiet" title={`Use the ${otherTheme} theme`} onClick={toggleTheme}>
          <Icon name={otherTheme} />
        </button>
        <button type="button" class="quiet" title="Sign out" onClick={signOut}>
          <Icon name="leave" />
        </button>
      </div>
    </header>
  );
}
