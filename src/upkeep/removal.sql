-- Retention and erasing.

-- part: expirable
-- What retention may take once it is old enough. Shared by the retention statements.
turns AS NOT MATERIALIZED (SELECT * FROM inorder_turns WHERE status IN ('done', 'void')),
messages AS NOT MATERIALIZED (
  SELECT * FROM (
    SELECT c.id AS conversation, m.seq, m.received_at, m.body IS NULL AS is_erased,
      -- In a gap, an absent seq reads as never arrived. So there the row stays, without its body.
      coalesce(c.flagged_through >= m.seq AND m.seq >= (
        SELECT iif(status = 'filled', NULL, from_seq) FROM inorder_gaps
        WHERE conversation = c.id AND to_seq >= m.seq ORDER BY to_seq LIMIT 1
      ), 0) AS is_in_gap
    FROM inorder_conversations AS c
    CROSS JOIN inorder_messages AS m ON m.conversation = c.id
      -- Messages go after their turn, so that history is always whole.
      AND m.seq <= coalesce((
        SELECT from_seq - 1 FROM inorder_turns
        WHERE conversation = c.id AND status = 'done' AND NOT replay ORDER BY number LIMIT 1
      ), c.applied_seq)
    WHERE m.unapplied IS NULL
      AND NOT coalesce(m.seq BETWEEN c.turn_from AND c.turn_to, 0)
      AND NOT EXISTS (
        SELECT 1 FROM inorder_turns INDEXED BY inorder_turns_unsettled
        WHERE status IN ('retrying', 'failed') AND conversation = c.id
          AND from_seq <= m.seq AND to_seq >= m.seq
      )
  )
  WHERE NOT (is_erased AND is_in_gap)
)

-- part: expired
expired AS (
  SELECT m.conversation, m.seq, m.is_in_gap
  FROM json_each(:ids) AS aged
  CROSS JOIN messages AS m ON m.conversation = aged.value AND m.seq IN (
    SELECT seq FROM messages WHERE conversation = aged.value ORDER BY seq LIMIT :depth
  )
  WHERE m.received_at <= :before
)

-- name: retention_find
-- The next :step conversations, each as [id, whether it has anything older than :before].
-- An index by age would cost a row written per message, so retention walks them all in turn.
WITH {{expirable}}
SELECT json_array(c.id, coalesce(
  (SELECT updated_at FROM turns WHERE conversation = c.id ORDER BY number LIMIT 1),
  (SELECT received_at FROM messages WHERE conversation = c.id ORDER BY seq LIMIT 1),
  :before + 1
) <= :before) AS json
FROM inorder_conversations AS c
WHERE c.id > :after ORDER BY c.id LIMIT :step;

-- name: retention_touch
-- Makes a replay that was planned over the deleted messages start again.
UPDATE inorder_conversations SET version = version + 1
WHERE id IN (SELECT value FROM json_each(:ids));

-- name: retention_turns
WITH {{expirable}}
DELETE FROM inorder_turns
WHERE (conversation, number) IN (
  SELECT t.conversation, t.number
  FROM json_each(:ids) AS aged
  CROSS JOIN inorder_turns AS t ON t.conversation = aged.value AND t.number IN (
    SELECT number FROM turns WHERE conversation = aged.value ORDER BY number LIMIT :depth
  )
  WHERE t.updated_at <= :before
)
RETURNING '0' AS json;

-- name: retention_bodies
WITH {{expirable}},
{{expired}}
UPDATE inorder_messages SET body = NULL
WHERE (conversation, seq) IN (SELECT conversation, seq FROM expired WHERE is_in_gap)
RETURNING '0' AS json;

-- name: retention_messages
WITH {{expirable}},
{{expired}}
DELETE FROM inorder_messages
WHERE (conversation, seq) IN (SELECT conversation, seq FROM expired WHERE NOT is_in_gap)
RETURNING '0' AS json;

-- name: retention_advance
UPDATE inorder_upkeep SET retention_after = :after;

-- name: erase_current_turn
-- The turn under way may have no row yet, and its tokens must be told that it is settled.
INSERT INTO inorder_turns (
  conversation, number, status, from_seq, to_seq, bytes, replay, salt,
  attempt, leases, holder, updated_at
)
SELECT id, turn_number, 'void', turn_from, turn_to, turn_bytes, turn_replay, turn_salt,
  turn_attempt, turn_leases, turn_holder, :now
FROM inorder_conversations WHERE id = :id AND turn_number IS NOT NULL
ON CONFLICT DO UPDATE SET leases = excluded.leases;

-- name: erase_turns
UPDATE inorder_turns SET status = 'void', reply = NULL, last_error = NULL
WHERE conversation = :id AND (status <> 'void' OR reply IS NOT NULL OR last_error IS NOT NULL);

-- name: erase_messages
-- Seqs and keys stay, so that a straggler is a duplicate.
UPDATE inorder_messages SET body = NULL, unapplied = NULL
WHERE conversation = :id AND body IS NOT NULL;

-- name: erase_gaps
UPDATE inorder_gaps SET status = 'skipped', given_up = given_up + awaited, awaited = 0
WHERE conversation = :id AND +status = 'open';

-- name: erase_evidence
DELETE FROM inorder_evidence WHERE conversation = :id;

-- name: erase_rejects
DELETE FROM inorder_rejects WHERE conversation = :id;

-- name: erase_conversation
-- Moves the cursor to the head and forgets the turn under way. The next turn is told of the
-- messages that were erased before they were applied.
UPDATE inorder_conversations SET
  version = version + 1,
  skipped = CASE
    WHEN applied_seq = head_seq THEN skipped
    WHEN skipped ->> '$[#-1].reason' = 'deleted' THEN json_set(skipped, '$[#-1].toSeq', head_seq)
    ELSE json_insert(skipped, '$[#]', json_object(
      'fromSeq', applied_seq + 1, 'toSeq', head_seq, 'reason', 'deleted'
    ))
  END,
  applied_seq = head_seq, erased_through = head_seq,
  backlog = 0, next_at = NULL, waiting_since = NULL, missing_since = NULL, sent_at = NULL,
  has_queued_turns = 0, turn_number = NULL, turn_status = NULL, turn_from = NULL, turn_to = NULL,
  turn_bytes = NULL, turn_replay = NULL, turn_salt = NULL, turn_attempt = NULL,
  turn_leases = NULL, turn_holder = NULL, turn_worker = NULL, turn_started_at = NULL,
  turn_due_at = NULL, lease_ms = NULL, lease_ceiling = NULL, claim_nonce = NULL
WHERE id = :id;
