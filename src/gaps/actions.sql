-- What operators do about gaps, and what became of a gap's seqs. In the parts, $1 is the alias of a
-- gap and $2 that of its conversation.

-- part: gap_settled_through
-- Absent seqs up to here have been given up, and those above are still waited for.
max($1.skip_through, $1.applied_seq)

-- part: gap_absent
-- The stretches of the gap $1 that hold no message. Retention and erasing leave a row for each
-- message that came, unless the gap is filled.
SELECT previous + 1 AS from_seq, seq - 1 AS to_seq FROM (
  SELECT seq, lag(seq, 1, $1.from_seq - 1) OVER (ORDER BY seq) AS previous FROM (
    SELECT came.seq FROM inorder_messages AS came
    WHERE came.conversation = $1.conversation AND came.seq BETWEEN $1.from_seq AND $1.to_seq
    UNION ALL
    SELECT $1.to_seq + 1
  )
)
WHERE seq > previous + 1

-- part: gap_awaiting
-- The ranges that are still waited for.
SELECT max(absent.from_seq, {{gap_settled_through($2)}} + 1) AS from_seq, absent.to_seq
FROM ({{gap_absent($1)}}) AS absent
WHERE $1.status = 'open' AND absent.to_seq > {{gap_settled_through($2)}}

-- part: gap_lost
-- The ranges that were given up, and never came.
SELECT absent.from_seq, min(absent.to_seq, {{gap_settled_through($2)}}) AS to_seq
FROM ({{gap_absent($1)}}) AS absent
WHERE $1.given_up > $1.late AND absent.from_seq <= {{gap_settled_through($2)}}

-- part: gap_undelivered_seqs
-- The late messages with no replay done or under way. A replay that has ended has changed their
-- mark. A turn has 10,000 messages at most, which bounds the search for those that have not.
SELECT came.seq FROM inorder_messages AS came
WHERE {{gap_may_have_undelivered($1)}} AND came.conversation = $1.conversation
  AND came.seq BETWEEN max($1.from_seq, $2.erased_through + 1) AND $1.to_seq
  AND came.unapplied = 'late' AND NOT coalesce(came.seq BETWEEN $2.turn_from AND $2.turn_to, 0)
EXCEPT
SELECT taken.seq FROM inorder_turns AS pending INDEXED BY inorder_turns_unsettled
CROSS JOIN inorder_messages AS taken ON taken.conversation = pending.conversation
  AND taken.seq BETWEEN max(pending.from_seq, $1.from_seq) AND min(pending.to_seq, $1.to_seq)
WHERE {{gap_may_have_undelivered($1)}}
  AND pending.status IN ('retrying', 'failed') AND pending.status = 'retrying'
  AND pending.conversation = $1.conversation
  AND pending.from_seq BETWEEN $1.from_seq - 10000 AND $1.to_seq

-- part: gap_undelivered
-- The same as ranges. Consecutive seqs stand equally far from their row numbers.
SELECT min(seq) AS from_seq, max(seq) AS to_seq FROM (
  SELECT seq, seq - row_number() OVER (ORDER BY seq) AS run FROM ({{gap_undelivered_seqs($1, $2)}})
)
GROUP BY run ORDER BY run

-- part: gap_may_have_undelivered
-- The condition of the index inorder_gaps_late.
$1.late > $1.late_replayed

-- part: gap_is_missing
-- The condition of the index inorder_gaps_missing.
$1.dismissed = 0 AND $1.awaited + $1.given_up > $1.late

-- name: gap_to_skip
SELECT json_array(from_seq, status) AS json
FROM inorder_gaps WHERE conversation = :id AND to_seq = :to_seq;
