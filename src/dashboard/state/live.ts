import { signal } from '@preact/signals';
import { useEffect, useState } from 'preact/hooks';
import { asError, type Get } from '../api/http.ts';
import { visible } from './clock.ts';
import { call } from './session.ts';

const REFRESH_MS = 3000;

/** After a failed refresh both are set: old data is more use in an outage than none. */
export interface Live<T> {
  data?: T;
  error?: Error;
}

const revision = signal(0);

export function refreshAll(): void {
  revision.value++;
}

/** All parts of a screen refresh on the same beat, so that a count never contradicts the list below it. */
const untilNextBeat = (everyMs: number): number => everyMs - (performance.now() % everyMs) + 1;

/**
 * Runs `load` now, and again every `everyMs` while the tab is visible.
 * `key` names what is loaded: a new key drops the old data, and cancels requests for it.
 */
export function useLive<T>(key: string, load: (get: Get) => Promise<T>, everyMs = REFRESH_MS): Live<T> {
  const [state, setState] = useState<Live<T> & { key: string }>({ key });

  useEffect(() => {
    if (!visible.value) return;
    const cancel = new AbortController();
    const { signal } = cancel;
    let timer: number;
    async function refresh(): Promise<void> {
      const result: Live<T> = await load((url) => call(url, { signal })).then(
        (data) => ({ data }),
        (thrown) => ({ error: asError(thrown) }),
      );
      if (signal.aborted) return;
      setState((old) => ({ key, data: old.key === key ? old.data : undefined, ...result }));
      timer = setTimeout(refresh, untilNextBeat(result.error ? REFRESH_MS : everyMs));
    }
    void refresh();
    return () => {
      cancel.abort();
      clearTimeout(timer);
    };
  }, [key, revision.value, visible.value]);

  return state.key === key ? state : {};
}

export function useGet<T>(url: string, everyMs?: number): Live<T> {
  return useLive(url, (get) => get<T>(url), everyMs);
}
