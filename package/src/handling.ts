// One attempt at a turn, pulled or pushed: handle it, and if the reply goes outward, commit it and then send it.
import { describe, type InorderError, TurnFailure } from './errors.ts';
import { refusalOf } from './json.ts';
import type { Attempt, Turn } from './types.ts';

export interface TurnContext {
  /**
   * Aborts when the result is no longer wanted: the lease is lost, or the turn has been superseded,
   * cancelled or erased. A stopping loop does not abort it.
   */
  signal: AbortSignal;
}

export interface TurnHandler<Body, Reply> {
  /** Handles a turn, at least once. What it returns is the reply; what it throws fails it. */
  handle(turn: Turn<Body, Reply>, context: TurnContext): Reply | Promise<Reply>;
  /**
   * Sends the reply outward. It runs once the reply is committed, and before the conversation's
   * next turn. If it fails, the next attempt sends the same reply without calling `handle`.
   */
  send?(reply: Reply, turn: Turn<Body, Reply>, context: TurnContext): unknown;
}

export interface Committer<Reply> {
  commit(turn: Attempt, reply: Reply | undefined): Promise<void>;
}

export interface Handled<Reply> {
  reply: Reply;
  /** Why inorder cannot store the reply. The handler has done its work, so the turn ends without one. */
  refusal?: InorderError | undefined;
}

/** Gives the reply that an earlier attempt committed, or else calls `handle`. */
export async function handleOnce<Body, Reply>(
  client: Committer<Reply>,
  handler: TurnHandler<Body, Reply>,
  turn: Turn<Body, Reply>,
  context: TurnContext,
): Promise<Handled<Reply>> {
  if ('reply' in turn) return { reply: turn.reply as Reply };
  const reply = await handler.handle(turn, context);
  const refusal = refusalOf(reply, { field: 'reply' });
  if (handler.send) await client.commit(turn, refusal ? undefined : reply);
  return { reply, refusal };
}

export async function sendOutward<Body, Reply>(
  handler: TurnHandler<Body, Reply>,
  turn: Turn<Body, Reply>,
  { reply, refusal }: Handled<Reply>,
  context: TurnContext,
): Promise<void> {
  try {
    await handler.send?.(reply, turn, context);
  } catch (cause) {
    if (!refusal) throw cause;
    const message = `The send failed, and no reply was kept to send again. ${refusal.message} ${describe(cause)}`;
    throw new TurnFailure(message, { permanent: true, cause });
  }
}
