import { parseAnswer } from './json.ts';

const TIMEOUT_MS = 20_000;

/** A request that failed. `status` is 0 when no answer came. */
export class ApiError extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, detail: string) {
    super(detail);
    this.status = status;
    this.code = code;
  }
}

export type Get = <T>(url: string) => Promise<T>;

export type Query = Record<string, string | number | boolean | null | undefined>;

/** Adds the parameters that have a value. */
export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => (value ?? '') !== '');
  const pairs = given.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return pairs.length > 0 ? `${path}?${pairs.join('&')}` : path;
}

/** A template tag that percent-encodes each id, so that no id can change the route. */
export function path(parts: TemplateStringsArray, ...ids: string[]): string {
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

export interface Call {
  token: string | null;
  method?: 'GET' | 'POST' | 'DELETE';
  body?: string;
  signal?: AbortSignal;
}

/** Paths are relative, so the dashboard also works where the API is mounted under a prefix. */
export async function request<T>(url: string, { token, method, body, signal }: Call): Promise<T> {
  const headers = new Headers(token === null ? {} : { authorization: `Bearer ${token}` });
  if (body !== undefined) headers.set('content-type', 'application/json');
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  let response: Response;
  let text: string;
  try {
    response = await fetch(url, {
      method,
      headers,
      body,
      cache: 'no-store',
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, 'unreachable', 'The Worker did not answer.');
  }
  if (!response.ok) throw readProblem(response.status, text);
  try {
    return parseAnswer(text) as T;
  } catch {
    throw new ApiError(response.status, 'unreadable', 'The answer was not JSON.');
  }
}

function readProblem(status: number, text: string): ApiError {
  try {
    const { code, detail } = JSON.parse(text);
    if (typeof detail === 'string') return new ApiError(status, String(code), detail);
  } catch {
    // An error page from a proxy, or from Cloudflare itself.
  }
  return new ApiError(status, 'unreadable', `The server answered with status ${status}.`);
}

/** Gives null for a thing that does not exist. */
export function orNull<T>(answer: Promise<T>): Promise<T | null> {
  return answer.catch((thrown) =>
    thrown instanceof ApiError && thrown.status === 404 ? null : Promise.reject(thrown),
  );
}

export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}
