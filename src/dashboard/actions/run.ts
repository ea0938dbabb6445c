import { signal } from '@preact/signals';
import type { ComponentChildren } from 'preact';
import { refreshAll } from '../state/live.ts';
import { call } from '../state/session.ts';

/** What is asked before an action that gives something up, or that needs input. */
export interface Question {
  title: string;
  body: ComponentChildren;
  confirm: string;
  danger?: boolean;
  /** Resolves with a sentence that says what was done. A rejection keeps the dialog open. */
  run: (form: FormData) => Promise<string>;
}

/** An action either is done at once, and says so, or comes back with a question. */
export type Outcome = string | Question;

export const question = signal<Question | null>(null);
export const notice = signal<{ text: string; failed: boolean } | null>(null);

/** Refreshes even after a failure, which often means that what is on screen is out of date. */
export function change<T>(method: 'POST' | 'DELETE', url: string, body?: string): Promise<T> {
  return call<T>(url, { method, body }).finally(refreshAll);
}

export function post<T>(url: string, body: object = {}): Promise<T> {
  return change('POST', url, JSON.stringify(body));
}
