import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { asError } from '../api/http.ts';
import { canAct } from '../state/session.ts';
import { notice, type Outcome, question } from './run.ts';

interface Props {
  label: string;
  run: () => Outcome | Promise<Outcome>;
  look?: 'primary' | 'danger';
}

/** Every button that changes something is one of these, so a read token sees none. */
export function Action({ label, run, look }: Props): VNode | null {
  const [busy, setBusy] = useState(false);
  if (!canAct.value) return null;

  async function start(): Promise<void> {
    if (busy) return;
    setBusy(true);
    try {
      const outcome = await run();
      if (typeof outcome === 'string') notice.value = { text: outcome, failed: false };
      else question.value = outcome;
    } catch (thrown) {
      notice.value = { text: asError(thrown).message, failed: true };
    }
    setBusy(false);
  }

  // `disabled` would take the keyboard's focus away.
  return (
    <button type="button" class={look} aria-disabled={busy} onClick={start}>
      {label}
    </button>
  );
}
