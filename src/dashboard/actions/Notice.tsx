import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { Icon } from '../ui/Icon.tsx';
import { notice } from './run.ts';

const SHOWN_MS = 5000;

function dismiss(): void {
  notice.value = null;
}

/** Says how the last action went. A failure stays until it is dismissed. */
export function Notice(): VNode {
  const current = notice.value;
  useEffect(() => {
    if (!current || current.failed) return;
    const timer = setTimeout(dismiss, SHOWN_MS);
    return () => clearTimeout(timer);
  }, [current]);

  return (
    <div class="notices" role="status">
      {current && (
        <div class={`notice ${current.failed ? 'bad' : 'good'}`}>
          <Icon name={current.failed ? 'warning' : 'check'} />
          <span>{current.text}</span>
          {current.failed && (
            <button type="button" onClick={dismiss}>
              Dismiss
            </button>
          )}
        </div>
      )}
    </div>
  );
}
