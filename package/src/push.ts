// The receiving end of pushed turns.
import { describe, TurnFailure } from './errors.ts';
import { type Committer, handleOnce, sendOutward, type TurnHandler } from './handling.ts';
import {
  answerEvent,
  dataOf,
  type HeaderSource,
  type IncomingRequest,
  type Secrets,
  type Trust,
  verify,
} from './signed.ts';
import type { Turn } from './types.ts';

/**
 * Checks a push's signature and age, and gives its turn, or null for an event of another type.
 * `body` must be as it arrived, not parsed. Throws `bad_signature`.
 */
export function verifyTurn<Body = unknown, Reply = unknown>(
  body: string | Uint8Array,
  headers: HeaderSource,
  secret: Secrets,
): Turn<Body, Reply> | null {
  return dataOf(verify(body, headers, secret), 'turn');
}

/**
 * Answers a pushed turn. What `handle` returns is the reply; what it throws fails the attempt.
 * A request that is not signed with the secret gets 401, and never reaches it.
 *
 * A turn has `reply` only if your own code called `commit` in an earlier attempt. That reply stands,
 * and `handle` is called so that it can send it. `Inorder.handleTurn` takes those steps for you.
 */
export function handleTurn<Body = unknown, Reply = unknown>(
  request: IncomingRequest,
  trust: Trust,
  handle: (turn: Turn<Body, Reply>) => Reply | Promise<Reply>,
): Promise<Response> {
  return answerEvent<Turn<Body, Reply>>(request, trust, 'turn', async (turn) => {
    let reply: Reply | undefined;
    try {
      reply = await handle(turn);
    } catch (error) {
      return failed(turn, error);
    }
    try {
      return Response.json({ reply: 'reply' in turn ? turn.reply : reply });
    } catch (error) {
      // The handler has done its work, so a reply that is not JSON does not make it run again.
      console.error(`inorder: turn ${turn.id} is done, but no reply was kept:`, error);
      return Response.json({});
    }
  });
}

/** As `handleTurn`, with the steps of a pulled turn: handle, commit, send. */
export function handleAndSend<Body, Reply>(
  client: Committer<Reply>,
  request: IncomingRequest & { signal?: AbortSignal },
  trust: Trust,
  handler: TurnHandler<Body, Reply>,
): Promise<Response> {
  const context = { signal: request.signal ?? new AbortController().signal };
  return handleTurn<Body, Reply>(request, trust, async (turn) => {
    const handled = await handleOnce(client, handler, turn, context);
    await sendOutward(handler, turn, handled, context);
    return handled.reply;
  });
}

function failed(turn: Turn, error: unknown): Response {
  console.error(`inorder: turn ${turn.id} failed:`, error);
  if (error instanceof TurnFailure && error.permanent) {
    return Response.json({ error: describe(error), permanent: true }, { status: 422 });
  }
  const waitMs = error instanceof TurnFailure ? error.retryAfterMs : undefined;
  if (waitMs === undefined) return new Response(describe(error), { status: 500 });
  const headers = { 'retry-after': String(Math.max(0, Math.ceil(waitMs / 1000))) };
  return new Response(describe(error), { status: 503, headers });
}
