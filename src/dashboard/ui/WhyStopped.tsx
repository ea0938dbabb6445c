import type { VNode } from 'preact';
import type { Stream } from '../api/types.ts';
import { Clipped } from './Json.tsx';
import { Sentence } from './Sentence.tsx';
import { Age } from './Time.tsx';

/** Why a stream delivers nothing, or what its handler fails with. */
export function WhyStopped({ stream: { state, fault, heldSince, lastError } }: { stream: Stream }): VNode {
  return (
    <>
      {fault !== null && (
        <p>
          <Sentence text={fault} />
        </p>
      )}
      {state === 'paused' && <p>An operator has paused it. Messages are still stored, and wait.</p>}
      {state === 'held' && heldSince && (
        <p>
          Its handler has been down for <Age at={heldSince} />. No attempts are spent, and it resumes by itself.
          {lastError && ' The last failure:'}
        </p>
      )}
      {lastError && <Clipped class="error" text={lastError} />}
    </>
  );
}
