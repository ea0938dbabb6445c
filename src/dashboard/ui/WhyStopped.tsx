import type { VNode } from 'preact';
import type { Stream } from '../api/types.ts';
import { Clipped } from './Json.tsx';
import { Sentence } from './Sentence.tsx';
import { Age } from './Time.tsx';

/** Why a stream starts no turns, if it does not. */
export function WhyStopped({ stream: { state, fault, heldSince, lastError } }: { stream: Stream }): VNode {
  return (
    <>
      {fault !== null && (
        <p>
          <Sentence text={fault} />
        </p>
      )}
      {state === 'paused' && <p>An operator has paused it. Messages are still stored; turns wait.</p>}
      {state === 'held' && heldSince && (
        <p>
          Its handler has been down for <Age at={heldSince} />. No attempts are spent, and it resumes by itself.
          {lastError && ' The last answer:'}
        </p>
      )}
      {state === 'held' && lastError && <Clipped class="error" text={lastError} />}
    </>
  );
}
