import { signal } from '@preact/signals';
import type { ComponentChildren } from 'preact';
import { ApiError, asError, type Call } from '../api/http.ts';
import { call } from '../state/session.ts';

/** What an action really did. */
export interface Report {
  text: string;
  /** The conversation that it happened to. */
  about?: string;
  /** `warn` if something is left to do, and `bad` if it failed. */
  tone?: 'warn' | 'bad';
  next?: { label: string; run: () => Promise<Outcome> };
}

/** What is asked before an action that gives something up, or that needs input. */
export interface Question {
  title: string;
  body: ComponentChildren;
  confirm: string;
  danger?: boolean;
  /** A rejection keeps the dialog open. */
  run: (form: FormData) => Promise<Report>;
}

/** An action either is done at once, and says so, or comes back with a question. */
export type Outcome = Report | Question;

export interface OpenQuestion extends Question {
  onDone: (report: Report) => void;
}

export const question = signal<OpenQuestion | null>(null);
export const notice = signal<Report | null>(null);

/** The request was sent, and nothing says whether the server acted on it. */
export class Unanswered extends Error {}

export const hasCode = (thrown: unknown, code: string): boolean => thrown instanceof ApiError && thrown.code === code;

export const failure = (thrown: unknown): Report => ({
  text: asError(thrown).message,
  tone: thrown instanceof Unanswered ? 'warn' : 'bad',
});

/** Every request that changes something is sent here. */
export async function act<T>(url: string, request: Omit<Call, 'token'>): Promise<T> {
  try {
    return await call<T>(url, request);
  } catch (thrown) {
    if (!['unreachable', 'unreadable', 'unavailable'].some((code) => hasCode(thrown, code))) throw thrown;
    throw new Unanswered(`${asError(thrown).message} It may have gone through, so look before you try again.`);
  }
}

export const post = <T>(url: string, body: object = {}): Promise<T> =>
  act(url, { method: 'POST', body: JSON.stringify(body) });

export const remove = <T>(url: string): Promise<T> => act(url, { method: 'DELETE' });

/** For a dialog that keeps up with its conversation, and tells the server what it has shown. */
export function inOwnWords(thrown: unknown): never {
  if (!hasCode(thrown, 'conversation_changed')) throw thrown;
  throw new Error('It has changed meanwhile, so nothing was done. Check what this dialog says now.');
}
