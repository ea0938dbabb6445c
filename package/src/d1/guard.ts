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

/** A message can be dated before its conversation began, if its writer was slow or had another clock. */
const WRITER_LAG_MS = 60_000;

const latestOf = (rows: string) =>
  `(SELECT max(applied_seq) FROM inorder_handled WHERE conversation_id = ?1 AND replay_id IN (${rows}))`;

// The conversation's mark is a seq and not a turn id, because a split gives the same messages new
// turn ids. A replay also leaves a row of its own, which is judged first: it tells a repeat of a
// replay that was applied from a replay that never was. A replay that is let through still raises
// the mark, so that a stale attempt from before the turn was given up cannot follow it.
//
// A conversation that inorder has forgotten counts from 1 again. So the row 'began' keeps when the
// marked conversation began, and a turn of a later one starts the mark afresh. It is written last.
// Release 0.1.0's turns do not say when that was. They raise the row 'began by', the latest that it can be.
//
// -1 breaks the table's CHECK, which means "already applied". Refusing messages that were never
// applied must not look like that. SQLite has no RAISE outside triggers, but it quotes a bad
// JSON path in its error.
const GUARD = `
INSERT INTO inorder_handled (conversation_id, replay_id, applied_seq)
SELECT ?1, replay_id, iif(replay_id = ?9, ?10, ?4) FROM (SELECT '' AS replay_id UNION SELECT ?2 UNION SELECT ?9)
WHERE replay_id <> ?9 OR ?10 > coalesce(${latestOf('?9')}, -1)
ORDER BY replay_id = ?9, replay_id DESC
ON CONFLICT DO UPDATE SET applied_seq = CASE
  WHEN replay_id = ?9 THEN ?10
  WHEN replay_id <> '' THEN -1
  WHEN ${latestOf("'began'")} > ?10 THEN json_extract('{}', ?8)
  WHEN applied_seq < ?3 OR ${latestOf("'began', 'began by'")} < ?7 THEN ?4
  WHEN ?2 = '' AND (applied_seq >= ?4 OR ?6 IS NULL) THEN -1
  WHEN ?2 = '' THEN json_extract('{}', ?6)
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
  // A turn with no `stream` is from a release with no restarts, where only a stale attempt is partly applied.
  const refusal = turn.replay ? REPLAY_REFUSED : turn.stream ? PARTLY_APPLIED : null;
  // Nor does that release say when a conversation began.
  const began = turn.conversationBeganAt ? Date.parse(turn.conversationBeganAt) : turn.stream ? 0 : null;
  const beganBy = (Date.parse(first.receivedAt) || Date.now()) + WRITER_LAG_MS;
  const timeRow = began === null ? ['began by', beganBy] : ['began', began];
  return db
    .prepare(GUARD)
    .bind(turn.conversationId, replayId, first.seq, last.seq, replays, refusal, began, FORGOTTEN, ...timeRow);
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
