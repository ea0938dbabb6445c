import { signal } from '@preact/signals';
import type { ComponentChildren } from 'preact';
import { asError } from '../api/http.ts';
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

export const failure = (thrown: unknown): Report => ({ text: asError(thrown).message, tone: 'bad' });

export function post<T>(url: string, body: object = {}): Promise<T> {
  return call(url, { method: 'POST', body: JSON.stringify(body) });
}

export function remove<T>(url: string): Promise<T> {
  return call(url, { method: 'DELETE' });
}
