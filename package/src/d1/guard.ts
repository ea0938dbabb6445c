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

const PARTLY_APPLIED =
  'This turn was not applied, because its first messages were, in a turn that ON_NEW_MESSAGE=restart then replaced. ' +
  'Split the turn to apply the rest. To prevent it, set ON_NEW_MESSAGE=wait, or call applyOnce in `send`.';

const FORGOTTEN =
  'This turn was not applied, because its conversation has been forgotten and begun again. ' +
  'If that is because of a restore, delete its rows in inorder_handled, and retry the turn.';

const BEGAN = "(SELECT applied_seq FROM inorder_handled WHERE conversation_id = ?1 AND replay_id = 'began')";

// The conversation's mark is a seq and not a turn id, because a split gives the same messages new
// turn ids. A replay also leaves a row of its own, which is judged first: it tells a repeat of a
// replay that was applied from a replay that never was. A replay that is let through still raises
// the mark, so that a stale attempt from before the turn was given up cannot follow it.
//
// A conversation that inorder has forgotten counts from 1 again. So the row 'began' keeps when the
// marked conversation began, and a turn of a later one starts the mark afresh. It is written last.
//
// -1 breaks the table's CHECK, which means "already applied". Refusing messages that were never
// applied must not look like that. SQLite has no RAISE outside triggers, but it quotes a bad
// JSON path in its error.
const GUARD = `
INSERT INTO inorder_handled (conversation_id, replay_id, applied_seq)
SELECT ?1, replay_id, iif(replay_id = 'began', ?7, ?4)
FROM (SELECT '' AS replay_id UNION SELECT ?2 UNION SELECT 'began')
WHERE replay_id <> 'began' OR ?7 > coalesce(${BEGAN}, -1)
ORDER BY replay_id = 'began', replay_id DESC
ON CONFLICT DO UPDATE SET applied_seq = CASE
  WHEN replay_id = 'began' THEN ?7
  WHEN replay_id <> '' THEN -1
  WHEN ${BEGAN} > ?7 THEN json_extract('{}', ?8)
  WHEN applied_seq < ?3 OR ${BEGAN} < ?7 THEN ?4
  WHEN ?2 = '' AND applied_seq >= ?4 THEN -1
  WHEN ?2 <> '' AND ?5 = 'apply' THEN max(applied_seq, ?4)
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
  const [replayId, refusal] = turn.outOfOrder ? [turn.id, REPLAY_REFUSED] : ['', PARTLY_APPLIED];
  // A conversation that release 0.1.0 stored has no such time.
  const began = turn.conversationBeganAt ? Date.parse(turn.conversationBeganAt) : 0;
  return db.prepare(GUARD).bind(turn.conversationId, replayId, first.seq, last.seq, replays, refusal, began, FORGOTTEN);
}

/**
 * True for the error of a batch that `guard` aborted as a repeat. The handler should then report
 * success. It is false for a refused replay, a partly applied turn, or a turn from before its conversation was
 * forgotten: throw that error on, so that the turn fails.
 */
export function isAlreadyApplied(error: unknown): boolean {
  return failedWith(error, 'CHECK constraint failed: inorder_turn_is_new');
}

/**
 * Runs the statements in one batch behind `guard`. Gives their results, or null for a repeat.
 * Throws a `TurnFailure` for a turn that the guard refuses for any other reason, which inorder would otherwise
 * show as applied.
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
    const refusal = [REPLAY_REFUSED, PARTLY_APPLIED, FORGOTTEN].find((text) => failedWith(error, text));
    if (refusal) throw new TurnFailure(refusal, { permanent: true, cause: error });
    throw error;
  }
}
