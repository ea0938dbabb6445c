import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { useStats } from '../state/stats.ts';
import { Icon } from '../ui/Icon.tsx';
import { Id } from '../ui/Id.tsx';
import { Sentence } from '../ui/Sentence.tsx';
import { Action } from './Action.tsx';
import { notice } from './run.ts';

const SHOWN_MS = 6000;

function close(): void {
  notice.value = null;
}

/** Says how the last action went. A failure or a warning stays until it is closed. */
export function Notice(): VNode {
  const current = notice.value;
  useEffect(() => {
    if (!current || current.tone) return;
    const timer = setTimeout(close, SHOWN_MS);
    return () => clearTimeout(timer);
  }, [current]);

  // What failed during an outage says nothing about the installation once it is back.
  const connected = useStats().error === undefined;
  useEffect(() => {
    if (connected && notice.peek()?.tone === 'bad') close();
  }, [connected]);

  return (
    <div class="notices" role="status">
      {current && (
        <div class={`notice ${current.tone ?? 'good'}`}>
          <Icon name={current.tone ? 'warning' : 'check'} />
          <p>
            {current.about !== undefined && <Id id={current.about} />} <Sentence text={current.text} />
          </p>
          <div class="buttons">
            {current.next && <Action look="primary" {...current.next} />}
            {current.tone && (
              <button type="button" onClick={close}>
                Close
              </button>
            )}
          </div>
        </div>
      )}
    </div>
  );
}
