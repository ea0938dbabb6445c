// One HTTP call: its time-out, its retries, and a refusal turned into an error.
import { InorderError, isTransient } from './errors.ts';
import type { Problem } from './generated/api.ts';
import { PAGE_MAX } from './generated/limits.ts';
import { backoffMs, sleep } from './timing.ts';
import type { CallOptions, Listing } from './types.ts';

/** A service binding, or anything else with a `fetch`, such as `{ fetch: myFetch }`. */
export interface Binding {
  fetch(
    url: string,
    init: { method: string; headers: Record<string, string>; body?: string },
  ): Promise<Pick<Response, 'ok' | 'status' | 'text'> & { headers: Pick<Headers, 'get'> }>;
}

export type ClientOptions = (
  | {
      /** Where inorder is served. In a browser it may be a path, such as `/inorder`. */
      url: string | URL;
      binding?: never;
    }
  | {
      /** A service binding to the inorder Worker. */
      binding: Binding;
      url?: never;
    }
) & {
  /** The bearer token. Leave it out where a proxy of yours adds it. */
  token?: string | undefined;
  /** How often a call that is safe to repeat is repeated after a transient error. Default 4. */
  retries?: number;
  /** How long each try waits for its answer. Default 30,000. */
  timeoutMs?: number;
};

export interface Call extends CallOptions {
  method: 'GET' | 'POST' | 'DELETE';
  path: string;
  body?: unknown;
  /** True where a second copy of the request changes nothing. */
  repeatable?: boolean;
  /** How long the server may hold the request on purpose. */
  waitMs?: number | undefined;
  /** True where 204 is an answer. The call then gives null. */
  mayBeEmpty?: boolean;
}

type Query = Record<string, string | number | boolean | string[] | undefined>;

export class Transport {
  readonly #base: string;
  readonly #binding: Binding;
  readonly #headers: Record<string, string>;
  readonly #retries: number;
  readonly #timeoutMs: number;

  constructor({ url, binding, token, retries = 4, timeoutMs = 30_000 }: ClientOptions) {
    if (!url && !binding) throw new TypeError('Give the inorder client a `url` or a `binding`.');
    // A binding ignores the host, but wants a whole URL.
    this.#base = String(url ?? 'https://inorder.invalid').replace(/\/$/, '');
    this.#binding = binding ?? { fetch: (address, init) => fetch(address, init) };
    if (!binding && !/^(https?:\/\/|\/|$)/i.test(this.#base)) {
      throw new TypeError("The inorder client's `url` must start with https://, http:// or /.");
    }
    // Checked here because fetch would quote the token in its own error.
    if (token && !/^[ -~]+$/.test(token.trim())) {
      throw new TypeError("The inorder client's `token` must be printable ASCII.");
    }
    this.#headers = { 'content-type': 'application/json' };
    if (token) this.#headers.authorization = `Bearer ${token.trim()}`;
    this.#retries = retries;
    this.#timeoutMs = timeoutMs;
  }

  async call<Answer>(call: Call): Promise<Answer> {
    // Once, so that every try sends the same bytes even if the caller changes the object.
    const body = JSON.stringify(call.body);
    const retries = (call.repeatable ?? call.method === 'GET') ? this.#retries : 0;
    for (let tries = 1; ; tries++) {
      try {
        return await this.#try<Answer>(call, body);
      } catch (error) {
        if (tries > retries || !isTransient(error)) throw error;
        await sleep(backoffMs(tries, error.retryAfterMs), call.signal);
      }
    }
  }

  list<Item>(path: string, query: Query, signal?: AbortSignal): Listing<Item> {
    const page = (cursor?: string) =>
      this.call<{ items: Item[]; nextCursor: string | null }>({
        method: 'GET',
        path: `${path}?${encodeQuery({ ...query, limit: PAGE_MAX, cursor })}`,
        signal,
      });
    async function* items(): AsyncGenerator<Item> {
      let cursor: string | undefined;
      do {
        const answer = await page(cursor);
        yield* answer.items;
        cursor = answer.nextCursor ?? undefined;
      } while (cursor !== undefined);
    }
    return {
      [Symbol.asyncIterator]: items,
      async toArray() {
        const all: Item[] = [];
        for await (const item of items()) all.push(item);
        return all;
      },
    };
  }

  async #try<Answer>(call: Call, body: string | undefined): Promise<Answer> {
    call.signal?.throwIfAborted();
    const limitMs = this.#timeoutMs + (call.waitMs ?? 0);
    const cancel = new AbortController();
    const abort = (): void => cancel.abort(new Error(`No answer within ${limitMs} ms.`));
    // For a `fetch` that pays no heed to its signal.
    const aborted = new Promise<never>((_, reject) => {
      cancel.signal.addEventListener('abort', () => reject(cancel.signal.reason));
    });
    const timer = setTimeout(abort, limitMs);
    call.signal?.addEventListener('abort', abort);
    const init = { method: call.method, headers: this.#headers, body, signal: cancel.signal };
    let response: Awaited<ReturnType<Binding['fetch']>>;
    let text: string;
    try {
      response = await Promise.race([this.#binding.fetch(this.#base + call.path, init), aborted]);
      text = await Promise.race([response.text(), aborted]);
    } catch (cause) {
      call.signal?.throwIfAborted();
      const why = cause instanceof Error ? cause.message : String(cause);
      throw new InorderError('unreachable', `inorder could not be reached: ${why}`, { cause });
    } finally {
      clearTimeout(timer);
      call.signal?.removeEventListener('abort', abort);
    }
    if (response.status === 204 && call.mayBeEmpty) return null as Answer;
    const answer = parseObject(text);
    if (response.ok && answer) return answer as Answer;
    throw refusal(response.status, response.headers.get('retry-after'), answer);
  }
}

/** The path of a conversation, or of something under it. */
export function conversationPath(id: string, rest = ''): string {
  return `/v1/conversations/${segment(id, 'conversationId', 'a conversation id')}${rest}`;
}

/** The path of one turn, gap, reject or stream, or of an action on it. */
export function itemPath(list: 'turns' | 'gaps' | 'rejects' | 'streams', id: string, rest = ''): string {
  return `/v1/${list}/${segment(id, 'id', `the id of one of the ${list}`)}${rest}`;
}

function segment(id: string, field: string, meaning: string): string {
  // A URL parser would resolve these to another route, and half an emoji cannot be encoded.
  if (/^\.{0,2}$|\p{Surrogate}/u.test(id)) {
    throw new InorderError('invalid_field', `${JSON.stringify(id)} cannot be ${meaning}.`, { field });
  }
  return encodeURIComponent(id);
}

export function encodeQuery(query: Query): string {
  return Object.entries(query)
    .filter(([, value]) => value !== undefined && String(value) !== '')
    .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`)
    .join('&');
}

function parseObject(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === 'object' && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}

function refusal(status: number, retryAfter: string | null, problem: Partial<Problem> = {}): InorderError {
  const retryAfterMs = /^\d+$/.test(retryAfter ?? '') ? Number(retryAfter) * 1000 : undefined;
  if (typeof problem.code === 'string' && typeof problem.detail === 'string') {
    return new InorderError(problem.code, problem.detail, { ...problem, status, retryAfterMs });
  }
  const detail = `HTTP ${status} came back, but not from inorder. Check the URL and any proxy.`;
  return new InorderError('bad_answer', detail, { status, retryAfterMs });
}
