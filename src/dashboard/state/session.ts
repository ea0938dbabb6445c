import { computed, signal } from '@preact/signals';
import { ApiError, asError, type Call, request } from '../api/http.ts';
import type { Access } from '../api/types.ts';
import { forget, recall, remember, scoped } from './storage.ts';

const RETRY_MS = 3000;

export type Session =
  { status: 'out' | 'checking'; problem?: string } | { status: 'in'; token: string; access: Access };

export const session = signal<Session>({ status: 'out' });

export const access = computed(() => (session.value.status === 'in' ? session.value.access : null));
export const canAct = computed(() => access.value?.access === 'admin');

const isUnauthorized = (thrown: unknown): boolean => thrown instanceof ApiError && thrown.status === 401;
const isOutage = (thrown: unknown): boolean =>
  thrown instanceof ApiError && (thrown.status === 0 || thrown.status >= 500);

const signOutsSoFar = (): string => recall('sign-outs', 'device') ?? '0';
/** A tab that showed another site at the time, or was discarded, heard nothing of it. */
const hasMissedSignOut = (): boolean => (recall('sign-outs', 'tab') ?? '0') !== signOutsSoFar();

async function accessOf(token: string): Promise<Access> {
  if (!/^[\x20-\x7e]+$/.test(token)) throw new Error('A token has only ASCII letters, digits and symbols.');
  const granted = await request<Access>('v1/access', { token });
  if (granted.access === 'admin' || granted.access === 'read') return granted;
  throw new Error(`That is a ${granted.access.toUpperCase()}_TOKEN, which cannot read. Use API_TOKEN or READ_TOKEN.`);
}

/** Keeps trying through an outage, which says nothing about the token. */
export async function signIn(token: string, lasting: boolean): Promise<void> {
  const before = session.value;
  const result = await accessOf(token).catch(asError);
  // The user has signed out meanwhile, or given another token.
  if (session.value !== before) return;
  if (!(result instanceof Error)) {
    remember('token', token, lasting ? 'device' : 'tab');
    remember('sign-outs', signOutsSoFar(), 'tab');
    session.value = { status: 'in', token, access: result };
  } else if (isOutage(result)) {
    const waiting: Session = { status: 'checking', problem: result.message };
    session.value = waiting;
    setTimeout(() => session.value === waiting && signIn(token, lasting), RETRY_MS);
  } else {
    if (isUnauthorized(result) && token === recall('token')) forget('token');
    // The server's own advice is for any caller, and names tokens that cannot sign in.
    const problem = isUnauthorized(result)
      ? 'That is neither this Worker’s `API_TOKEN` nor its `READ_TOKEN`.'
      : result.message;
    session.value = { status: 'out', problem };
  }
}

/** Signs in with a token from a link, or else with the one that this browser has kept. */
export async function resumeSession(linked: string | null): Promise<void> {
  if (hasMissedSignOut()) forget('token', 'tab');
  const token = linked ?? recall('token');
  if (token === null) return;
  session.value = { status: 'checking' };
  await signIn(token, token === recall('token', 'device'));
}

export function endSession(problem?: string): void {
  forget('token');
  session.value = { status: 'out', problem };
}

const signOuts = new BroadcastChannel(scoped('sign-out'));
signOuts.onmessage = () => endSession();

/** Ends the session in every open tab, each of which has its own copy of the token. */
export function signOut(): void {
  remember('sign-outs', String(Number(signOutsSoFar()) + 1), 'device');
  signOuts.postMessage(null);
  endSession();
}

/** Calls the API as the signed-in user, and ends the session if the token has been revoked. */
export async function call<T>(url: string, options: Omit<Call, 'token'> = {}): Promise<T> {
  const current = session.peek();
  try {
    return await request<T>(url, { ...options, token: current.status === 'in' ? current.token : null });
  } catch (thrown) {
    if (isUnauthorized(thrown) && session.peek() === current) {
      endSession('The token is no longer accepted. Sign in again.');
    }
    throw thrown;
  }
}
