// The receiving end of pushed turns.
import { Webhook } from 'standardwebhooks';
import { describe, hasCode, InorderError, TurnFailure } from './errors.ts';
import type { Turn } from './types.ts';

type HeaderSource = { get(name: string): string | null } | Record<string, string | string[] | undefined>;

/**
 * `secret` is inorder's `SIGNING_SECRET`. `unsigned` checks nothing, and is only for a Worker that
 * nothing but inorder's service binding can reach.
 */
export type Trust = { secret: string } | { unsigned: true };

const SIGNED_HEADERS = ['webhook-id', 'webhook-timestamp', 'webhook-signature'];

/**
 * Checks a push's signature and age, and gives its turn, or null for an event of another type.
 * `body` must be as it arrived, not parsed. Throws `bad_signature`.
 */
export function verifyTurn<Body = unknown, Reply = unknown>(
  body: string | Uint8Array,
  headers: HeaderSource,
  secret: string,
): Turn<Body, Reply> | null {
  if (!secret) throw new TypeError("The signing secret is not set. Give inorder's SIGNING_SECRET.");
  if (typeof body !== 'string' && !ArrayBuffer.isView(body)) {
    throw new TypeError('Give the body as it arrived: a parsed one cannot be verified.');
  }
  const webhook = new Webhook(secret);
  const signed = Object.fromEntries(SIGNED_HEADERS.map((name) => [name, header(headers, name)]));
  try {
    return turnOf(webhook.verify(body, signed));
  } catch (cause) {
    throw new InorderError('bad_signature', `This push is not trusted: ${describe(cause)}.`, {
      cause,
    });
  }
}

/**
 * Answers a pushed turn. What `handle` returns is the reply; what it throws fails the attempt.
 * A request that is not signed with the secret gets 401, and never reaches it.
 */
export async function handleTurn<Body = unknown, Reply = unknown>(
  request: Pick<Request, 'text'> & { headers: Pick<Headers, 'get'> },
  trust: Trust,
  handle: (turn: Turn<Body, Reply>) => Reply | Promise<Reply>,
): Promise<Response> {
  const body = await request.text();
  let turn: Turn<Body, Reply> | null;
  try {
    turn =
      'unsigned' in trust && trust.unsigned === true
        ? turnOf(JSON.parse(body))
        : verifyTurn(body, request.headers, 'secret' in trust ? trust.secret : '');
  } catch (error) {
    if (!hasCode(error, 'bad_signature')) throw error;
    return new Response(describe(error), { status: 401 });
  }
  if (!turn) return new Response(null, { status: 204 });
  try {
    return Response.json({ reply: await handle(turn) });
  } catch (error) {
    console.error(`inorder: turn ${turn.id} failed:`, error);
    const waitMs = error instanceof TurnFailure ? error.retryAfterMs : undefined;
    if (waitMs === undefined) return new Response(describe(error), { status: 500 });
    const headers = { 'retry-after': String(Math.max(0, Math.ceil(waitMs / 1000))) };
    return new Response(describe(error), { status: 503, headers });
  }
}

function header(headers: HeaderSource, name: string): string {
  if (typeof headers.get === 'function') return headers.get(name) ?? '';
  return String(Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1] ?? '');
}

function turnOf<Body, Reply>(event: unknown): Turn<Body, Reply> | null {
  const { type, data } = (event ?? {}) as { type?: string; data: Turn<Body, Reply> };
  return type === 'turn' ? data : null;
}
