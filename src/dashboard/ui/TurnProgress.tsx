import type { VNode } from 'preact';
import type { Turn } from '../api/types.ts';
import { plural } from '../format.ts';
import { Id } from './Id.tsx';
import { Age, Ago, Countdown } from './Time.tsx';

/** The API calls a turn that has not run `retrying`, and one that was cancelled or dismissed `failed`. */
export function statusOf({ status, attempt, cancelled, dismissed, lastError }: Turn): string {
  if (status === 'retrying' && attempt === 0 && lastError === null) return 'queued';
  if (status !== 'failed') return status;
  return cancelled ? 'cancelled' : dismissed ? 'dismissed' : status;
}

/** One line on where a turn stands: its attempts, its worker, and what happens next. */
export function TurnProgress({ turn }: { turn: Turn }): VNode {
  const { status, attempt, worker, startedAt, nextAttemptAt, leaseExpiresAt } = turn;
  const running = status === 'running';
  return (
    <span class="details">
      {status === 'failed' && <b>{turn.blocking ? 'Blocking' : 'Given up'}</b>}
      {status === 'superseded' && <b>Restarted with a newer message</b>}
      {turn.replay && <b>Replay</b>}
      {attempt === 0 ? (
        <span>{turn.lastError === null ? 'Not run yet' : 'Tried during an outage, which spends no attempt'}</span>
      ) : (
        <span>{running ? `Attempt ${attempt}` : plural(attempt, 'attempt')}</span>
      )}
      {worker && (
        <span>
          on <Id id={worker} />
        </span>
      )}
      {running && startedAt && (
        <span>
          running for <Age at={startedAt} />
        </span>
      )}
      {running && leaseExpiresAt && (
        <span>
          lease ends <Countdown at={leaseExpiresAt} />
        </span>
      )}
      {status === 'retrying' && attempt > 0 && nextAttemptAt && (
        <span>
          next attempt <Countdown at={nextAttemptAt} />
        </span>
      )}
      {!running && status !== 'retrying' && <Ago at={turn.updatedAt} />}
    </span>
  );
}
