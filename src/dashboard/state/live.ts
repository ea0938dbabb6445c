import { useEffect, useState } from 'preact/hooks';
import { asError, type Get } from '../api/http.ts';
import { visible } from './clock.ts';
import { call } from './session.ts';

const REFRESH_MS = 3000;

/** A request is given much longer than this, but by now the screen must stop passing for live. */
const OVERDUE_MS = 4000;
const OVERDUE = new Error('The Worker is not answering.');

/** After a failed refresh both are set: old data is more use in an outage than none. */
export interface Live<T> {
  data?: T;
  error?: Error;
}

const refreshers = new Set<() => Promise<void>>();

/** Loads everything on screen again, and resolves once that is done. */
export async function refreshAll(): Promise<void> {
  await Promise.all([...refreshers].map((refresh) => refresh()));
}

/** All parts of a screen refresh on the same beat, so that a count never contradicts the list below it. */
const untilNextBeat = (everyMs: number): number => everyMs - (performance.now() % everyMs) + 1;

/** Loads now and at every beat, until the function that it returns is called. */
function poll<T>(load: (get: Get) => Promise<T>, everyMs: number, show: (result: Live<T>) => void): () => void {
  let request: AbortController | undefined;
  let nextBeat: number | undefined;
  let overdue: number | undefined;

  async function refresh(): Promise<void> {
    clearTimeout(nextBeat);
    request?.abort();
    request = new AbortController();
    const { signal } = request;
    // Only an answer stops this timer, so asking again cannot hide a server that hangs.
    overdue ??= setTimeout(show, OVERDUE_MS, { error: OVERDUE });
    const result: Live<T> = await load((url) => call(url, { signal })).then(
      (data) => ({ data }),
      (thrown) => ({ error: asError(thrown) }),
    );
    if (signal.aborted) return;
    clearTimeout(overdue);
    overdue = undefined;
    show(result);
    nextBeat = setTimeout(refresh, untilNextBeat(result.error ? REFRESH_MS : everyMs));
  }

  refreshers.add(refresh);
  void refresh();
  return () => {
    refreshers.delete(refresh);
    request?.abort();
    clearTimeout(nextBeat);
    clearTimeout(overdue);
  };
}

/**
 * Runs `load` now, and again every `everyMs` while the tab is visible.
 * `key` names what is loaded: a new key drops the old data, and cancels requests for it.
 */
export function useLive<T>(key: string, load: (get: Get) => Promise<T>, everyMs = REFRESH_MS): Live<T> {
  const [state, setState] = useState<Live<T> & { key: string }>({ key });

  useEffect(() => {
    if (!visible.value) return;
    return poll(load, everyMs, (result) =>
      setState((old) => ({ key, data: old.key === key ? old.data : undefined, ...result })),
    );
  }, [key, everyMs, visible.value]);

  return state.key === key ? state : {};
}

export function useGet<T>(url: string, everyMs?: number): Live<T> {
  return useLive(url, (get) => get<T>(url), everyMs);
}
