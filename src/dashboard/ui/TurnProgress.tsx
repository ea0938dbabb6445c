import type { VNode } from 'preact';
import type { Turn } from '../api/types.ts';
import { plural } from '../format.ts';
import { Id } from './Id.tsx';
import { Age, Ago, Countdown } from './Time.tsx';

/** One line on where a turn stands: its attempts, its worker, and what happens next. */
export function TurnProgress({ turn }: { turn: Turn }): VNode {
  const { status, attempt, worker, startedAt, nextAttemptAt, leaseExpiresAt } = turn;
  const running = status === 'running';
  return (
    <span class="details">
      {status === 'failed' && <b>{turn.blocking ? 'Blocking' : 'Given up'}</b>}
      {turn.replay && <b>Replay</b>}
      {attempt === 0 ? (
        <span>Not run yet</span>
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
      {status === 'retrying' && nextAttemptAt && (
        <span>
          next attempt <Countdown at={nextAttemptAt} />
        </span>
      )}
      {(status === 'done' || status === 'failed') && <Ago at={turn.updatedAt} />}
    </span>
  );
}
