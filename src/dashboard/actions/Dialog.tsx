import { useSignal } from '@preact/signals';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { refreshAll } from '../state/live.ts';
import { Sentence } from '../ui/Sentence.tsx';
import { isRepeatClick } from './aim.ts';
import { failure, type OpenQuestion, question, Unanswered } from './run.ts';

export function Dialog({ asked }: { asked: OpenQuestion }): VNode {
  const { title, body, confirm, danger, run, onDone } = asked;
  const dialog = useRef<HTMLDialogElement>(null);
  const busy = useSignal(false);
  const [problem, setProblem] = useState<string>();

  // `close` comes a frame late, when another question may have been asked.
  function dismiss(): void {
    if (question.value === asked) question.value = null;
  }

  useLayoutEffect(() => {
    dialog.current?.showModal();
    return dismiss;
  }, []);

  async function submit(form: HTMLFormElement): Promise<void> {
    if (busy.value) return;
    busy.value = true;
    setProblem(undefined);
    try {
      onDone(await run(new FormData(form)));
      dialog.current?.close();
    } catch (thrown) {
      if (thrown instanceof Unanswered) dialog.current?.close();
      if (!dialog.current?.open) return onDone(failure(thrown));
      setProblem(failure(thrown).text);
      // A refusal often means that what is on screen is out of date.
      void refreshAll();
    }
    busy.value = false;
  }

  /** A request that has been sent cannot be called back, and an edit cannot be had back. */
  function guardEscape(event: Event): void {
    const text = dialog.current?.querySelector('textarea');
    const isEdited = text && text.value !== text.defaultValue;
    if (isEdited) setProblem('You have edited this. Press Cancel to discard your changes.');
    if (busy.value || isEdited) event.preventDefault();
  }

  return (
    <dialog
      ref={dialog}
      aria-labelledby="question"
      onClose={dismiss}
      onCancel={guardEscape}
      // Browsers let a page refuse `cancel` only once in a row.
      onKeyDown={(event) => event.key === 'Escape' && guardEscape(event)}
    >
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void submit(event.currentTarget);
        }}
      >
        <h2 id="question">{title}</h2>
        {body}
        {problem && (
          <p class="banner bad" role="alert">
            <span>
              <Sentence text={problem} />
            </span>
          </p>
        )}
        <div class="buttons">
          <span class="muted" role="status">
            {busy.value && 'Sent. Waiting for the answer…'}
          </span>
          {/* Cancel takes the focus, so that a stray Enter gives nothing up. */}
          <button
            type="button"
            autofocus={danger}
            aria-disabled={busy.value}
            onClick={(click) => busy.value || isRepeatClick(click) || dialog.current?.close()}
          >
            Cancel
          </button>
          <button
            type="submit"
            class={danger ? 'primary danger' : 'primary'}
            aria-disabled={busy.value}
            onClick={(click) => isRepeatClick(click) && click.preventDefault()}
          >
            {confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}
