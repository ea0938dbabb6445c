import type { VNode } from 'preact';
import { ApiError } from '../api/http.ts';
import { useGet } from '../state/live.ts';
import { silentDatabases, useStats } from '../state/stats.ts';
import { streams } from '../state/streams.ts';
import { Sentence } from '../ui/Sentence.tsx';
import { Problem } from '../ui/States.tsx';
import { Ago } from '../ui/Time.tsx';

const HEALTH_EVERY_MS = 9000;

const TITLES = new Map([
  ['misconfigured', 'A bad setting has stopped delivery.'],
  ['not_migrated', 'The database is not set up.'],
  ['database_full', 'The database is full.'],
  ['over_quota', 'The database has used up its quota for today.'],
  ['not_committing', 'Nothing can be written.'],
  ['canary_late', 'The canary is late.'],
]);

/** One banner for whatever affects every page. */
export function Health(): VNode | null {
  const stats = useStats();
  const { error } = useGet('healthz', HEALTH_EVERY_MS);
  // The banner of stopped streams says which they are, and why.
  const isExplained = (code: string): boolean => code === 'misconfigured' && streams.value.some(({ fault }) => fault);
  const isUnhealthy = error instanceof ApiError && error.status === 503 && !isExplained(error.code);
  const title = isUnhealthy && (TITLES.get(error.code) ?? 'Delivery has stopped.');
  if (stats.error) {
    return (
      <Problem title="The dashboard cannot refresh.">
        <Sentence text={stats.error.message} />{' '}
        {stats.data && (
          // The age ticks, and a screen reader would read the alert out again every second.
          <span aria-live="off">
            What you see is from <Ago at={stats.data.now} />.
          </span>
        )}
      </Problem>
    );
  }
  const silent = silentDatabases(stats.data);
  if (silent.length > 0) {
    return (
      <Problem title={`No answer from ${silent.join(', ')}.`}>
        The conversations there are held up, and every count leaves them out. Lists need all the databases.
      </Problem>
    );
  }
  return error && title ? (
    <Problem title={title}>
      <Sentence text={error.message} />
    </Problem>
  ) : null;
}
