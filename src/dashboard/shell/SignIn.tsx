import type { VNode } from 'preact';
import { endSession, signIn } from '../state/session.ts';
import { Sentence } from '../ui/Sentence.tsx';
import { Brand } from './Brand.tsx';

interface Props {
  problem?: string;
}

function Refusal({ problem }: Props): VNode | null {
  return problem ? (
    <p class="banner bad" role="alert">
      <span>
        <Sentence text={problem} />
      </span>
    </p>
  ) : null;
}

function TokenForm({ problem }: Props): VNode {
  return (
    <form
      class="card"
      onSubmit={(event) => {
        event.preventDefault();
        const form = new FormData(event.currentTarget);
        void signIn(String(form.get('token')).trim(), form.has('lasting'));
      }}
    >
      <h1>Sign in</h1>
      <p class="muted">
        Use this Worker’s <code>API_TOKEN</code>, or its <code>READ_TOKEN</code> to look without changing anything. In a
        TypeScript Worker, their names start with <code>INORDER_</code>.
      </p>
      <label class="field">
        Token
        <input name="token" type="password" autocomplete="current-password" required />
      </label>
      <label class="tick">
        <input name="lasting" type="checkbox" /> Stay signed in on this device
      </label>
      <Refusal problem={problem} />
      <button type="submit" class="primary">
        Sign in
      </button>
    </form>
  );
}

function Checking({ problem }: Props): VNode {
  if (!problem) {
    return (
      <p class="muted" role="status">
        Signing in…
      </p>
    );
  }
  return (
    <div class="card">
      <h1>Waiting for the Worker</h1>
      <Refusal problem={problem} />
      <p class="muted">This page keeps trying, and opens as soon as the Worker is back.</p>
      <button type="button" onClick={() => endSession()}>
        Use another token
      </button>
    </div>
  );
}

export function SignIn({ status, problem }: Props & { status: 'out' | 'checking' }): VNode {
  return (
    <main class="sign-in">
      <Brand />
      {status === 'out' ? <TokenForm problem={problem} /> : <Checking problem={problem} />}
    </main>
  );
}
