import type { VNode } from 'preact';
import { session, signIn } from '../state/session.ts';
import { Sentence } from '../ui/Sentence.tsx';
import { Brand } from './Brand.tsx';

async function submit(form: FormData): Promise<void> {
  const problem = await signIn(String(form.get('token')).trim(), form.has('lasting'));
  if (problem) session.value = { status: 'out', problem };
}

export function SignIn(): VNode {
  const current = session.value;
  return (
    <main class="sign-in">
      <Brand />
      {current.status === 'out' ? (
        <form
          class="card"
          onSubmit={(event) => {
            event.preventDefault();
            void submit(new FormData(event.currentTarget));
          }}
        >
          <h1>Sign in</h1>
          <p class="muted">
            Use this Worker’s <code>API_TOKEN</code>, or its <code>READ_TOKEN</code> to look without changing anything.
          </p>
          <label class="field">
            Token
            <input name="token" type="password" autocomplete="current-password" required />
          </label>
          <label class="tick">
            <input name="lasting" type="checkbox" /> Stay signed in on this device
          </label>
          {current.problem && (
            <p class="banner bad" role="alert">
              <span>
                <Sentence text={current.problem} />
              </span>
            </p>
          )}
          <button type="submit" class="primary">
            Sign in
          </button>
        </form>
      ) : (
        <p class="muted" role="status">
          Signing in…
        </p>
      )}
    </main>
  );
}
