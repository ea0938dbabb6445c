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
$1.dismissed = 0 AND $1.late < $1.awaited + $1.given_up

-- name: gap_to_skip
SELECT json_array(from_seq, status) AS json
FROM inorder_gaps WHERE conversation = :id AND to_seq = :to_seq;

-- part: gap_is_selected
-- Whether the gap $1 is one that a bulk action is for. :id and :stream may be NULL.
$1.conversation = coalesce(:id, $1.conversation)
  AND (:stream IS NULL OR :stream = {{stream_of($1.conversation)}})

-- name: gap_dismiss
UPDATE inorder_gaps SET dismissed = 1 WHERE conversation = :id AND to_seq = :to_seq
RETURNING 'true' AS json;

-- name: gaps_dismiss
-- An open gap has lost nothing yet, and is left alone.
UPDATE inorder_gaps SET dismissed = 1
WHERE position IN (
  SELECT position FROM inorder_gaps AS g INDEXED BY inorder_gaps_missing
  WHERE {{gap_is_missing(g)}} AND position > :after AND status <> 'open'
    AND flagged_at <= coalesce(:flagged_through, flagged_at) AND {{gap_is_selected(g)}}
  ORDER BY position LIMIT :step
)
RETURNING json_quote(position) AS json;

-- part: late_gap
json_object(
  'position', g.position, 'conversation', g.conversation, 'to_seq', g.to_seq,
  'at_most', g.late - g.late_replayed
)

-- name: late_gap_one
SELECT {{late_gap}} AS json FROM inorder_gaps AS g WHERE conversation = :id AND to_seq = :to_seq;

-- name: late_gaps
SELECT {{late_gap}} AS json FROM inorder_gaps AS g INDEXED BY inorder_gaps_late
WHERE {{gap_may_have_undelivered(g)}} AND position >= :first
  AND g.conversation = coalesce(:id, g.conversation)
  AND {{stream_of(g.conversation)}} IN (SELECT value FROM json_each(:streams))
  AND dismissed = coalesce(:dismissed, dismissed)
ORDER BY position LIMIT :step;

-- name: late_messages
-- [seq, bytes] of the first :most undelivered messages of each of :gaps, which is [[id, last seq]].
SELECT json_object('conversation', c.id, 'to_seq', g.to_seq, 'late', g.late, 'sizes', (
  SELECT json_group_array(json_array(m.seq, {{bytes_of(m, body)}}))
  FROM ({{gap_undelivered_seqs(g, c)}} ORDER BY 1 LIMIT :most) AS undelivered
  CROSS JOIN inorder_messages AS m ON m.conversation = c.id AND m.seq = undelivered.seq
)) AS json
FROM json_each(:gaps) AS wanted
CROSS JOIN inorder_gaps AS g ON g.conversation = wanted.value ->> 0 AND g.to_seq = wanted.value ->> 1
CROSS JOIN inorder_conversations AS c ON c.id = g.conversation;

-- name: late_replayed
-- :gaps is [[id, last seq, `late` as it was read]], so a message that has come since still counts.
UPDATE inorder_gaps AS g SET late_replayed = max(late_replayed, min(late, done.value ->> 2))
FROM json_each(:gaps) AS done
WHERE g.conversation = done.value ->> 0 AND g.to_seq = done.value ->> 1;

-- part: in_a_turn_through
-- The highest seq of the conversation $1 that is in a turn, or has been. Queued turns that are not
-- replays come from a split, and stand in seq order.
max($1.applied_seq, coalesce($1.turn_to, -1), coalesce((
  SELECT to_seq FROM inorder_turns INDEXED BY inorder_turns_unsettled
  WHERE status IN ('retrying', 'failed') AND status = 'retrying' AND conversation = $1.id
  ORDER BY from_seq DESC LIMIT 1
), -1))

-- name: truncate_read
-- `cut` is where one step ends: at :after, or below the highest :step messages or :bytes of them.
SELECT json_object(
  'is_numbered_by_producer', stamping IS 'producer',
  'head', head_seq,
  'cursor', applied_seq,
  'in_a_turn_through', {{in_a_turn_through(c)}},
  'above', {{messages_above(:after)}},
  'cut', CAST(coalesce((
    SELECT max(seq) FROM (
      SELECT seq, row_number() OVER top AS place, sum(bytes) OVER top - bytes AS before FROM (
        SELECT seq, {{bytes_of(inorder_messages, body)}} AS bytes FROM inorder_messages
        WHERE conversation = :id AND seq > :after ORDER BY seq DESC LIMIT :step + 1
      )
      WINDOW top AS (ORDER BY seq DESC)
    )
    WHERE place > :step OR before > :bytes
  ), :after) AS INTEGER)
) AS json
FROM inorder_conversations AS c WHERE id = :id;

-- part: messages_above
-- Counted only if :most is given.
iif(:most IS NULL, 0, (SELECT count(*) FROM inorder_messages WHERE conversation = :id AND seq > $1))

-- name: wild_from
-- The last seq below the first hole of over :widest seqs, if what is above that can be taken for wild.
WITH waiting AS MATERIALIZED (
  SELECT m.seq FROM inorder_conversations AS c
  CROSS JOIN inorder_messages AS m ON m.conversation = c.id AND m.seq > c.applied_seq
  WHERE c.id = :id AND c.head_seq - c.applied_seq - c.backlog > :widest
  UNION ALL
  SELECT value FROM inorder_conversations AS c CROSS JOIN json_each(json_array(c.applied_seq, c.head_seq + 1))
  WHERE c.id = :id AND c.head_seq - c.applied_seq - c.backlog > :widest
)
SELECT json_quote(seq) AS json FROM (
  SELECT seq, lead(seq) OVER (ORDER BY seq) AS next, count(*) OVER (ORDER BY seq DESC) - 2 AS above FROM waiting
)
WHERE next - seq - 1 > :widest AND above <= :most_wild
ORDER BY seq LIMIT 1;

-- name: truncate_guard
-- It does not ask for a version, so that it gets through while turns are being taken.
INSERT INTO inorder_guard
SELECT 1 WHERE NOT EXISTS (
  SELECT 1 FROM inorder_conversations AS c
  WHERE id = :id AND stamping = 'producer' AND {{in_a_turn_through(c)}} <= :cut AND {{messages_above(:after)}} <= coalesce(:most, 0)
);

-- name: truncate_rejects
INSERT INTO inorder_rejects (source, conversation, code, message, received_at, encoding, payload)
SELECT 'truncated/' || :nonce || '/' || seq, conversation, :code, :message, :now, 'json',
  {{stored_envelope({{json_of(m, body)}})}}
FROM inorder_messages AS m WHERE conversation = :id AND seq > :cut ORDER BY seq;

-- name: truncate_conversation
-- The head comes down to the last seq for which there is other evidence than what is taken out.
UPDATE inorder_conversations AS c SET
  version = version + 1,
  backlog = backlog - (SELECT count(*) FROM inorder_messages WHERE conversation = :id AND seq > :cut),
  head_seq = max(
    applied_seq,
    coalesce((SELECT max(seq) FROM inorder_messages WHERE conversation = :id AND seq <= :cut), -1),
    coalesce((
      SELECT max(through_seq) FROM inorder_evidence WHERE conversation = :id AND through_seq <= :cut
    ), -1)
  )
WHERE id = :id;

-- name: truncate_texts
{{drop_texts(inorder_messages, conversation = :id AND seq > :cut)}};

-- name: truncate_messages
DELETE FROM inorder_messages WHERE conversation = :id AND seq > :cut RETURNING 'true' AS json;

-- name: truncate_old_evidence
DELETE FROM inorder_evidence WHERE conversation = :id AND through_seq > :cut;

-- name: truncate_new_evidence
-- The holes that were known only from what was taken out now wait for a time-out of their own.
INSERT INTO inorder_evidence (conversation, through_seq, seen_at)
SELECT id, head_seq, :now FROM inorder_conversations
WHERE id = :id AND backlog < head_seq - applied_seq
ON CONFLICT DO NOTHING;

-- name: truncate_whole_gap
-- A gap that reaches above the new head keeps only what has been passed or given up. The rest is
-- judged afresh, as an ordinary hole.
DELETE FROM inorder_gaps WHERE position IN (
  SELECT position FROM inorder_conversations AS c
  CROSS JOIN inorder_gaps AS g ON g.conversation = c.id AND g.to_seq > c.head_seq
  WHERE c.id = :id AND g.from_seq > min(c.head_seq, {{gap_settled_through(c)}})
);

-- name: truncate_part_of_gap
WITH kept AS MATERIALIZED (
  SELECT position, through, late + through - from_seq + 1 - (
    SELECT count(*) FROM inorder_messages WHERE conversation = :id AND seq BETWEEN from_seq AND through
  ) AS given_up
  FROM (
    SELECT g.position, g.from_seq, g.late, min(c.head_seq, {{gap_settled_through(c)}}) AS through
    FROM inorder_conversations AS c
    CROSS JOIN inorder_gaps AS g ON g.conversation = c.id AND g.to_seq > c.head_seq
    WHERE c.id = :id
  )
)
UPDATE inorder_gaps SET
  to_seq = kept.through, awaited = 0, given_up = kept.given_up,
  status = iif(kept.given_up > 0, 'skipped', 'filled')
FROM kept WHERE inorder_gaps.position = kept.position;

-- name: truncate_summary
UPDATE inorder_conversations AS c SET
  flagged_through = iif(
    flagged_through <= head_seq, flagged_through,
    coalesce((SELECT max(to_seq) FROM inorder_gaps WHERE conversation = :id), -1)
  ),
  skip_through = min(skip_through, head_seq),
  next_at = iif(backlog > 0, next_at, NULL),
  waiting_since = iif(backlog > 0, waiting_since, NULL),
  missing_since = (
    SELECT seen_at FROM inorder_evidence WHERE conversation = :id AND through_seq > c.applied_seq
    ORDER BY through_seq LIMIT 1
  )
WHERE id = :id;
