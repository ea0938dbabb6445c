import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { asError } from '../api/http.ts';
import { Sentence } from '../ui/Sentence.tsx';
import { notice, type Question, question } from './run.ts';

export function Dialog({ asked }: { asked: Question }): VNode {
  const { title, body, confirm, danger, run } = asked;
  const dialog = useRef<HTMLDialogElement>(null);
  const [busy, setBusy] = useState(false);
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
    if (busy) return;
    setBusy(true);
    try {
      notice.value = { text: await run(new FormData(form)), failed: false };
      dialog.current?.close();
    } catch (thrown) {
      const text = asError(thrown).message;
      if (dialog.current?.open) setProblem(text);
      else notice.value = { text, failed: true };
    }
    setBusy(false);
  }

  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={dismiss}>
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
          {/* Cancel takes the focus, so that a stray Enter gives nothing up. */}
          <button type="button" autofocus={danger} onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" class={danger ? 'primary danger' : 'primary'} aria-disabled={busy}>
            {confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}
