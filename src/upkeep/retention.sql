-- Retention. In the parts, $1 is the alias of a conversation. :ids is an array of conversations.

-- part: oldest_turns
-- Its settled turns, oldest first. A young replay or void turn may have a low number, and is left
-- out so that it does not hide older turns behind it.
FROM inorder_turns AS old
WHERE old.conversation = $1.id AND old.status IN ('done', 'void')
  AND (old.updated_at <= :before OR old.status = 'done' AND NOT old.replay)
ORDER BY old.number

-- part: is_in_turn
-- Whether a turn with the status $2 holds the message `old`. Such turns overlap only where the same
-- seqs were replayed, so it looks at the nearest few. Looking at all would be quadratic.
EXISTS (
  SELECT 1 FROM (
    SELECT to_seq FROM inorder_turns INDEXED BY inorder_turns_unsettled
    WHERE status IN ('retrying', 'failed') AND status = $2 AND conversation = $1.id
      AND from_seq <= old.seq
    ORDER BY from_seq DESC LIMIT 8
  )
  WHERE to_seq >= old.seq
)

-- part: oldest_messages
-- The messages that may expire, lowest first. They go after their turn, so that history is always
-- whole. A young one in a gap came late, and is left out so that it does not hide older ones.
FROM inorder_messages AS old
WHERE old.conversation = $1.id
  AND old.seq <= coalesce((
    SELECT from_seq - 1 FROM inorder_turns
    WHERE conversation = $1.id AND status = 'done' AND NOT replay ORDER BY number LIMIT 1
  ), $1.applied_seq)
  AND old.unapplied IS NULL
  AND NOT coalesce(old.seq BETWEEN $1.turn_from AND $1.turn_to, 0)
  AND CASE
    WHEN (old.body IS NULL OR old.received_at > :before) AND {{is_in_gap(old, $1)}} THEN 0
    ELSE NOT {{is_in_turn($1, 'failed')}} AND NOT {{is_in_turn($1, 'retrying')}}
  END
ORDER BY old.seq

-- part: idle_since
max(coalesce($1.last_at, 0), coalesce($1.ready_since, 0), coalesce($1.lock_expires_at, 0))

-- part: has_loss
-- Whether something of it was not delivered, and nobody has dismissed that.
(
  EXISTS (SELECT 1 FROM inorder_rejects WHERE conversation = $1.id)
  OR EXISTS (SELECT 1 FROM inorder_held WHERE conversation = $1.id)
  OR EXISTS (SELECT 1 FROM inorder_follow_ups WHERE source = $1.id AND due_at > 0)
  OR EXISTS (SELECT 1 FROM inorder_follow_ups WHERE conversation = $1.id AND due_at > 0)
  OR EXISTS (SELECT 1 FROM inorder_follow_ups WHERE due_at = 0 AND +conversation = $1.id)
  OR $1.flagged_through >= 0 AND EXISTS (
    SELECT 1 FROM inorder_gaps AS g INDEXED BY inorder_gaps_ranges
    WHERE g.conversation = $1.id AND NOT g.dismissed
      AND ({{gap_is_missing(g)}} OR EXISTS ({{gap_undelivered_seqs(g, $1)}}))
  )
  OR EXISTS (
    SELECT 1 FROM inorder_turns AS t INDEXED BY inorder_turns_unsettled
    WHERE status IN ('retrying', 'failed') AND conversation = $1.id AND NOT EXISTS (
      SELECT 1 FROM inorder_turn_endings WHERE conversation = t.conversation AND number = t.number
    )
  )
)

-- name: retention_state
SELECT json_object(
  'walks', json(walks), 'last_busy_minute', (SELECT max(minute) FROM inorder_totals)
) AS json
FROM inorder_upkeep;

-- name: retention_save
UPDATE inorder_upkeep SET walks = :walks;

-- name: retention_find
-- The next :step conversations from :first_id to :last_id. :before and :forget_before are NULL where
-- their setting is off. The default stream has no prefix, and steps over the others' conversations.
SELECT json_object(
  'id', id,
  'turn_at', iif(may_expire, (SELECT updated_at {{oldest_turns(c)}} LIMIT 1), NULL),
  'message_at', iif(may_expire, (SELECT received_at {{oldest_messages(c)}} LIMIT 1), NULL),
  'idle_since', CASE
    WHEN :forget_before IS NULL OR phase IS NOT NULL OR NOT is_in_stream THEN NULL
    WHEN {{idle_since(c)}} > :forget_before OR NOT {{has_loss(c)}} THEN {{idle_since(c)}}
  END
) AS json
FROM (
  SELECT *, is_in_stream AND :before IS NOT NULL AND applied_seq >= start_seq AS may_expire FROM (
    SELECT *, {{stream_of(c.id)}} = :stream AS is_in_stream FROM inorder_conversations AS c
    WHERE id >= max(:first_id, :after) AND id <> :after AND id <= :last_id
    ORDER BY id LIMIT :step
  )
) AS c
ORDER BY id;

-- name: retention_forget_guard
INSERT INTO inorder_guard
SELECT 1 FROM inorder_conversations AS c
WHERE id IN ({{listed_ids}})
  AND (phase IS NOT NULL OR {{idle_since(c)}} > :forget_before OR {{has_loss(c)}});

-- name: retention_touch
-- Makes a replay that was planned over the deleted messages start again.
UPDATE inorder_conversations SET version = version + 1 WHERE id IN ({{listed_ids}});

-- part: expired_turns
SELECT t.conversation, t.number FROM json_each(:ids) AS aged
CROSS JOIN inorder_conversations AS c ON c.id = aged.value
CROSS JOIN inorder_turns AS t ON t.conversation = c.id
  AND t.number IN (SELECT number {{oldest_turns(c)}} LIMIT :depth)
WHERE t.updated_at <= :before

-- name: retention_endings
DELETE FROM inorder_turn_endings
WHERE EXISTS (SELECT 1 FROM inorder_turn_endings WHERE conversation IN ({{listed_ids}}))
  AND (conversation, number) IN ({{expired_turns}});

-- name: retention_replies
{{drop_texts(inorder_turns, (conversation, number) IN ({{expired_turns}}))}};

-- name: retention_turns
DELETE FROM inorder_turns WHERE (conversation, number) IN ({{expired_turns}})
RETURNING json_quote(conversation) AS json;

-- part: expired_messages
-- Those of the conversations for which $1 holds.
SELECT m.conversation, m.seq FROM json_each(:ids) AS aged
CROSS JOIN inorder_conversations AS c ON c.id = aged.value AND $1
CROSS JOIN inorder_messages AS m ON m.conversation = c.id
  AND m.seq IN (SELECT seq {{oldest_messages(c)}} LIMIT :depth)
WHERE m.received_at <= :before

-- part: is_expired_in_gap
(conversation, seq) IN ({{expired_messages(c.flagged_through >= 0)}} AND {{is_in_gap(m, c)}})

-- name: retention_texts_in_gaps
{{drop_texts(inorder_messages, {{is_expired_in_gap}})}};

-- name: retention_bodies
UPDATE inorder_messages SET body = NULL, text_id = NULL WHERE {{is_expired_in_gap}}
RETURNING json_quote(conversation) AS json;

-- part: is_expired_outside_gaps
(conversation, seq) IN ({{expired_messages(true)}} AND NOT {{is_in_gap(m, c)}})

-- name: retention_texts
{{drop_texts(inorder_messages, {{is_expired_outside_gaps}})}};

-- name: retention_messages
DELETE FROM inorder_messages WHERE {{is_expired_outside_gaps}}
RETURNING json_quote(conversation) AS json;

-- name: retention_gaps
-- A gap that was filled has lost nothing, and goes once its messages have.
DELETE FROM inorder_gaps
WHERE position IN (
  SELECT g.position FROM json_each(:ids) AS aged
  CROSS JOIN inorder_conversations AS c ON c.id = aged.value AND c.flagged_through >= 0
  CROSS JOIN inorder_gaps AS g INDEXED BY inorder_gaps_ranges ON g.conversation = c.id
    AND g.to_seq < coalesce((SELECT seq {{oldest_messages(c)}} LIMIT 1), c.applied_seq + 1)
  WHERE g.status = 'filled' AND g.flagged_at <= :before AND NOT EXISTS (
    SELECT 1 FROM inorder_messages WHERE conversation = c.id AND seq BETWEEN g.from_seq AND g.to_seq
  )
);
