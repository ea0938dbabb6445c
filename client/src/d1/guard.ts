// Makes a handler's own D1 batch apply a turn once, and never after a later one.
import { TurnFailure } from '../errors.ts';
import type { Turn } from '../types.ts';
import { type Database, failedWith } from './database.ts';

export interface GuardOptions {
  /**
   * A replay brings messages that later ones have passed. `refuse`, the default, keeps it from
   * undoing them: the turn fails, and stays listed. `apply` lets each replay turn through once, for
   * effects where order is no matter.
   */
  replays?: 'refuse' | 'apply';
}

const REPLAY_REFUSED =
  'This replay was not applied, because its messages or later ones have been. ' +
  'To apply it out of order, give applyOnce or guard the option {replays: "apply"}, and retry the turn.';

// The conversation's mark is a seq and not a turn id, because a split gives the same messages new
// turn ids. A replay also leaves a row of its own, which is judged first: it tells a repeat of a
// replay that was applied from a replay that never was. A replay that is let through still raises
// the mark, so that a stale attempt from before the turn was given up cannot follow it.
//
// -1 breaks the table's CHECK, which means "already applied". A refused replay must not look like
// that. SQLite has no RAISE outside triggers, but it quotes a bad JSON path in its error.
const GUARD = `
INSERT INTO inorder_handled (conversation_id, replay_id, applied_seq)
SELECT ?1, replay_id, ?4 FROM (SELECT '' AS replay_id UNION SELECT ?2) WHERE true ORDER BY replay_id DESC
ON CONFLICT DO UPDATE SET applied_seq = CASE
  WHEN replay_id <> '' THEN -1
  WHEN applied_seq < ?3 THEN ?4
  WHEN ?2 = '' THEN -1
  WHEN ?5 = 'apply' THEN max(applied_seq, ?4)
  ELSE json_extract('{}', ?6)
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
  const replayId = turn.replay ? turn.id : '';
  return db.prepare(GUARD).bind(turn.conversationId, replayId, first.seq, last.seq, replays, REPLAY_REFUSED);
}

/**
 * True for the error of a batch that `guard` aborted as a repeat. The handler should then report
 * success. It is false for a replay that was refused: throw that error on, so that the turn fails.
 */
export function isAlreadyApplied(error: unknown): boolean {
  return failedWith(error, 'CHECK constraint failed: inorder_turn_is_new');
}

/**
 * Runs the statements in one batch behind `guard`. Gives their results, or null for a repeat.
 * Throws a `TurnFailure` for a replay that it refuses, since inorder would otherwise show it as applied.
 */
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
    if (failedWith(error, REPLAY_REFUSED)) throw new TurnFailure(REPLAY_REFUSED, { permanent: true, cause: error });
    throw error;
  }
}
