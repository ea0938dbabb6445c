import { useSignal } from '@preact/signals';
import type { VNode } from 'preact';
import { refreshAll } from '../state/live.ts';
import { canAct } from '../state/session.ts';
import { isRepeatClick, isUnaimed } from './aim.ts';
import { failure, notice, type Outcome, question, type Report } from './run.ts';

interface Props {
  label: string;
  run: () => Outcome | Promise<Outcome>;
  look?: 'primary' | 'danger';
}

const MOVED: Report = {
  text: 'The page changed under the pointer, so nothing was done. Check the row, and press again.',
  tone: 'warn',
};

/** Every button that changes something is one of these, so a read token sees none. */
export function Action({ label, run, look }: Props): VNode | null {
  const busy = useSignal(false);
  if (!canAct.value) return null;

  /** Until the screen shows the result, a second press would repeat the action. */
  async function onDone(report: Report): Promise<void> {
    busy.value = true;
    notice.value = report;
    await refreshAll();
    busy.value = false;
    // The action may have taken its own button off the page, and the keyboard's place with it.
    requestAnimationFrame(() => {
      if (document.activeElement === document.body) document.querySelector('main')?.focus({ preventScroll: true });
    });
  }

  async function start(click: MouseEvent): Promise<void> {
    if (busy.value || isRepeatClick(click)) return;
    if (isUnaimed(click)) return onDone(MOVED);
    busy.value = true;
    const outcome = await Promise.resolve().then(run).catch(failure);
    if (!('confirm' in outcome)) return onDone(outcome);
    question.value = { ...outcome, onDone };
    busy.value = false;
  }

  // `disabled` would take the keyboard's focus away.
  return (
    <button type="button" class={look} aria-disabled={busy.value} onClick={start}>
      {label}
    </button>
  );
}
