import assert from 'node:assert/strict';
import http from 'node:http';
import { buffer } from 'node:stream/consumers';

/** The path of a conversation, or of something under it. */
export const pathOf = (conversationId, rest = '') => `/v1/conversations/${encodeURIComponent(conversationId)}${rest}`;

/** Asserts that `response` is a well-formed problem answer, and returns the problem. */
export function assertProblem(response, status, code) {
  assert.deepEqual([response.status, response.body?.code], [status, code], response.text);
  assert.match(response.headers['content-type'], /^application\/problem\+json/);
  assert.equal(response.body.status, status);
  assert.match(response.body.detail, /\w+ \w+/);
  return response.body;
}

/**
 * An HTTP client for one Worker. Answers are `{status, headers, text, body}`.
 * It uses node:http because `fetch` rewrites odd paths, and a fresh connection for
 * each request because reusing one races with the runtime closing it.
 */
export class Api {
  #origin;
  #token;

  /** `origin` is a function, since the port changes with a restart. */
  constructor(origin, token) {
    this.#origin = origin;
    this.#token = token;
  }

  /** The same client with another token, or with none. */
  as(token) {
    return new Api(this.#origin, token);
  }

  /** Starts a request and leaves its body to the caller. */
  open(method, path, { headers } = {}) {
    const authorization = this.#token ? { authorization: `Bearer ${this.#token}` } : {};
    const request = http.request(this.#origin(), {
      method,
      path,
      agent: false,
      headers: { ...authorization, ...headers },
    });
    const response = new Promise((resolve, reject) => {
      request.on('error', reject).on('response', resolve);
    }).then(readResponse);
    return { request, response };
  }

  /** Posts JSON, and returns a function that hangs up. That resets the connection: workerd ignores a plain close. */
  postToAbandon(path, body) {
    const { request, response } = this.open('POST', path);
    request.end(JSON.stringify(body));
    return () => {
      request.socket.resetAndDestroy();
      return assert.rejects(response);
    };
  }

  /** A string or bytes go as they are, and anything else as JSON. */
  request(method, path, body, options) {
    const { request, response } = this.open(method, path, options);
    const raw = body === undefined || typeof body === 'string' || body instanceof Uint8Array;
    request.end(raw ? body : JSON.stringify(body));
    return response;
  }

  get(path, options) {
    return this.request('GET', path, undefined, options);
  }

  post(path, body, options) {
    return this.request('POST', path, body, options);
  }

  delete(path, options) {
    return this.request('DELETE', path, undefined, options);
  }

  // The methods below expect success, and return the answer's JSON.

  async read(path) {
    return succeeded(await this.get(path));
  }

  async act(path, body) {
    return succeeded(await this.post(path, body));
  }

  /** The items of every page of a list. */
  async list(path, query = {}) {
    const items = [];
    const params = new URLSearchParams({ limit: 1000, ...query });
    for (;;) {
      const page = await this.read(`${path}?${params}`);
      items.push(...page.items);
      if (page.nextCursor === null) return items;
      params.set('cursor', page.nextCursor);
    }
  }

  append(conversationId, body, fields) {
    return this.act('/v1/messages', { conversationId, body, ...fields });
  }

  /** Appends any number of envelopes, a full batch at a time. */
  async appendAll(envelopes) {
    const results = [];
    for (let i = 0; i < envelopes.length; i += 1000) {
      const answer = await this.act('/v1/messages/batch', envelopes.slice(i, i + 1000));
      results.push(...answer.results);
    }
    return results;
  }

  /** A conversation's summary, or undefined while it is unknown. */
  async conversation(conversationId) {
    const response = await this.get(pathOf(conversationId));
    return response.status === 404 ? undefined : succeeded(response);
  }
}

async function readResponse(response) {
  const text = (await buffer(response)).toString();
  const isJson = text !== '' && /json/.test(response.headers['content-type']);
  const body = isJson ? JSON.parse(text) : undefined;
  return { status: response.statusCode, headers: response.headers, text, body };
}

function succeeded({ status, text, body }) {
  assert.ok(status >= 200 && status < 300, `Expected success, got ${status} ${text}`);
  return body;
}
