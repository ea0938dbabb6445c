import type { ComponentChildren, VNode } from 'preact';
import { type Live, refreshAll } from '../state/live.ts';
import { silentDatabases, useStats } from '../state/stats.ts';
import type { Tone } from './Badge.tsx';
import { Icon, type IconName } from './Icon.tsx';
import { Sentence } from './Sentence.tsx';

interface EmptyProps {
  title: string;
  icon?: IconName;
  tone?: Tone;
  children?: ComponentChildren;
}

export function Empty({ title, icon = 'check', tone = 'plain', children }: EmptyProps): VNode {
  return (
    <div class="card empty">
      <span class={`medal ${tone}`}>
        <Icon name={icon} />
      </span>
      <div>
        <strong>{title}</strong>
        {children && <p>{children}</p>}
      </div>
    </div>
  );
}

export function Problem({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <div class="banner bad" role="alert">
      <Icon name="warning" />
      <p>
        <strong>{title}</strong> {children}
      </p>
      <button type="button" onClick={refreshAll}>
        Try again
      </button>
    </div>
  );
}

interface LoadedProps<T> {
  live: Live<T>;
  children: (data: T) => ComponentChildren;
}

/** Draws live data, or what stands in for it while it loads or fails. */
export function Loaded<T>({ live: { data, error }, children }: LoadedProps<T>): VNode {
  // When everything fails, the shell's one banner says why.
  const stats = useStats();
  const explained = stats.error !== undefined || silentDatabases(stats.data).length > 0;
  return (
    <>
      {error && !explained && (
        <Problem title="This could not be loaded.">
          <Sentence text={error.message} />
        </Problem>
      )}
      {data === undefined && error && explained && <Empty icon="warning" title="Not available" />}
      {data === undefined && !error && <div class="card loading" role="status" aria-label="Loading" />}
      {data !== undefined && children(data)}
    </>
  );
}
