import { computed, signal } from '@preact/signals';
import { ApiError, asError, type Call, request } from '../api/http.ts';
import type { Access } from '../api/types.ts';
import { forget, recall, remember } from './storage.ts';

export type Session =
  { status: 'out'; problem?: string } | { status: 'checking' } | { status: 'in'; token: string; access: Access };

export const session = signal<Session>({ status: 'out' });

export const access = computed(() => (session.value.status === 'in' ? session.value.access : null));
export const canAct = computed(() => access.value?.access === 'admin');

/** Resolves with the reason for a refusal, or with nothing once signed in. */
export async function signIn(token: string, lasting: boolean): Promise<string | undefined> {
  if (!/^[\x20-\x7e]+$/.test(token)) return 'A token has only ASCII letters, digits and symbols.';
  try {
    const granted = await request<Access>('v1/access', { token });
    if (granted.access === 'producer') {
      return 'That is a PRODUCER_TOKEN, which cannot read. Use API_TOKEN or READ_TOKEN.';
    }
    remember('token', token, lasting ? 'device' : 'tab');
    session.value = { status: 'in', token, access: granted };
    return undefined;
  } catch (thrown) {
    if (isUnauthorized(thrown) && token === recall('token')) forget('token');
    return asError(thrown).message;
  }
}

export function signOut(problem?: string): void {
  forget('token');
  session.value = { status: 'out', problem };
}

/** Signs in with a token from a link, or else with the one that this browser has kept. */
export async function resumeSession(linked: string | null): Promise<void> {
  const kept = recall('token');
  const token = linked ?? kept;
  if (token === null) return;
  session.value = { status: 'checking' };
  const problem = await signIn(token, token === recall('token', 'device'));
  if (problem) session.value = { status: 'out', problem };
}

const isUnauthorized = (thrown: unknown): boolean => thrown instanceof ApiError && thrown.status === 401;

/** Calls the API as the signed-in user, and signs out if the token has been revoked. */
export async function call<T>(url: string, options: Omit<Call, 'token'> = {}): Promise<T> {
  const current = session.peek();
  try {
    return await request<T>(url, { ...options, token: current.status === 'in' ? current.token : null });
  } catch (thrown) {
    if (isUnauthorized(thrown) && session.peek() === current) {
      signOut('The token is no longer accepted. Sign in again.');
    }
    throw thrown;
  }
}
