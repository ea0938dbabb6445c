import type { ComponentChildren } from 'preact';
import type { Query } from '../api/http.ts';
import type { BulkOutcome } from '../api/types.ts';
import { scope } from '../state/scope.ts';
import { Id } from '../ui/Id.tsx';
import { failure, post, type Question, type Report } from './run.ts';

/** The server takes a bounded step with each call. This stops a list that refills as fast as it is emptied. */
const MAX_CALLS = 100;

/** Calls a bulk route until it has done everything, and reports the sum. */
export async function exhaust(url: string, request: Query, done: (count: number) => string): Promise<Report> {
  let total = 0;
  try {
    for (let calls = 0; calls < MAX_CALLS; calls++) {
      const { count, more } = await post<BulkOutcome>(url, request);
      total += count;
      if (!more) return { text: done(total) };
      if (count === 0) break;
    }
  } catch (thrown) {
    if (total === 0) throw thrown;
    return { text: `${done(total)} Then it failed: ${failure(thrown).text}`, tone: 'bad' };
  }
  return { text: `${done(total)} More remain.`, tone: 'warn' };
}

interface BulkQuestion extends Omit<Question, 'run' | 'body'> {
  effect: ComponentChildren;
  /** The list's own filters. Those that all lists share are added. */
  filters?: Query;
  run: (filters: Query) => Promise<Report>;
}

const FILTER_NAMES: Record<string, string> = { conversationId: 'conversation' };

/** Asks about a whole list, and names the filters that the action is held to. */
export function askAboutAll({ effect, filters, run, ...question }: BulkQuestion): Question {
  const all: Query = { ...scope(), ...filters };
  const named = Object.entries(all).filter(([, value]) => value);
  return {
    ...question,
    body: (
      <>
        {named.length > 0 && (
          <p class="details">
            {named.map(([name, value]) => (
              <span key={name}>
                Only the {FILTER_NAMES[name] ?? name} <Id id={String(value)} />
              </span>
            ))}
          </p>
        )}
        <p>{effect}</p>
      </>
    ),
    run: () => run(all),
  };
}

/** The latest of some RFC 3339 times, which sort as text. */
export const latest = (times: string[]): string | undefined => times.toSorted().at(-1);
