// Makes a handler's own D1 batch apply a turn once, and never after a later one.
import type { Turn } from '../types.ts';
import { type Database, failedWith } from './database.ts';

export interface GuardOptions {
  /**
   * A replay brings messages that later ones have passed. `refuse`, the default, keeps it from
   * undoing them. `apply` lets each replay turn through once, for effects where order is no matter.
   */
  replays?: 'refuse' | 'apply';
}

// The mark is a seq and not a turn id, because a split gives the same messages new turn ids.
// A replay that is let through is judged by a row of its own. It still raises the conversation's
// mark, so that a stale attempt from before the turn was given up cannot follow it.
const GUARD = `
INSERT INTO inorder_handled (conversation_id, replay_id, applied_seq)
SELECT ?1, replay_id, ?4 FROM (SELECT '' AS replay_id UNION SELECT ?2) WHERE true
ON CONFLICT DO UPDATE SET applied_seq = CASE
  WHEN replay_id <> ?2 THEN max(applied_seq, ?4)
  WHEN applied_seq < ?3 THEN ?4
  ELSE -1
END`;

/**
 * A statement that aborts its batch if any of the turn's messages, or a later one, has been
 * applied. Put it first, and test the batch's error with `isAlreadyApplied`.
 */
export function guard<Statement>(
  db: Pick<Database<Statement, unknown>, 'prepare'>,
  turn: Turn,
  { replays = 'refuse' }: GuardOptions = {},
): Statement {
  const [first, last] = [turn.messages[0], turn.messages.at(-1)];
  if (!first || !last) throw new TypeError('A turn with no messages has nothing to guard.');
  const replayId = turn.replay && replays === 'apply' ? turn.id : '';
  return db.prepare(GUARD).bind(turn.conversationId, replayId, first.seq, last.seq);
}

/** True for the error of a batch that `guard` aborted. The handler should then report success. */
export function isAlreadyApplied(error: unknown): boolean {
  return failedWith(error, 'CHECK constraint failed: inorder_turn_is_new');
}

/** Runs the statements in one batch behind `guard`. Gives their results, or null if it refused. */
export async function applyOnce<Statement, Result>(
  db: Database<Statement, Result>,
  turn: Turn,
  statements: NoInfer<Statement>[],
  options: GuardOptions = {},
): Promise<Result[] | null> {
  try {
    return (await db.batch([guard(db, turn, options), ...statements])).slice(1);
  } catch (error) {
    if (isAlreadyApplied(error)) return null;
    throw error;
  }
}
