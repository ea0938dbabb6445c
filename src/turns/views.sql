-- The transcript, and the lists of turns.

-- part: listed_turns
-- The turns in `listed`, to one past :bytes. For a turn that holds its conversation, that row is
-- the more recent.
sized AS (
  SELECT listed.*, coalesce(sum(octet_length(t.reply)) OVER (
    ORDER BY rank, listed.conversation, t.from_seq, listed.number
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ), 0) AS before
  FROM listed LEFT JOIN inorder_turns AS t USING (conversation, number)
)
SELECT json_object(
  'conversation', sized.conversation,
  'number', sized.number,
  'salt', coalesce(c.turn_salt, t.salt),
  'status', coalesce(c.turn_status, t.status),
  'from', coalesce(c.turn_from, t.from_seq),
  'to', coalesce(c.turn_to, t.to_seq),
  'attempt', coalesce(c.turn_attempt, t.attempt),
  'replay', coalesce(c.turn_replay, t.replay),
  'worker', iif(c.id IS NULL, t.worker, c.turn_worker),
  'startedAt', coalesce(c.turn_started_at, t.started_at),
  'dueAt', c.turn_due_at,
  'updatedAt', t.updated_at,
  'lastError', t.last_error,
  'reply', json(t.reply)
) AS json
FROM sized
LEFT JOIN inorder_turns AS t USING (conversation, number)
LEFT JOIN inorder_conversations AS c ON c.id = sized.conversation AND c.turn_number = sized.number
WHERE sized.before <= :bytes AND coalesce(c.turn_status, t.status) <> 'void'
ORDER BY rank, sized.conversation, t.from_seq, sized.number

-- name: turn_one
WITH listed (conversation, number, rank) AS (SELECT :id, CAST(:number AS INTEGER), 0),
{{listed_turns}};

-- name: turns_of_conversation
-- The transcript, between two turn numbers. The page's direction is 1 for oldest first, -1 for newest.
WITH bounds AS MATERIALIZED (
  -- Applied turns that are not replays stand in seq order, so the search for :after_seq can stop.
  SELECT max((:page ->> 'above'), iif(:after_seq < 0, 0, coalesce((
    SELECT number FROM inorder_turns
    WHERE conversation = :id AND number < (:page ->> 'below')
      AND status = 'done' AND NOT replay AND to_seq <= :after_seq
    ORDER BY number DESC LIMIT 1
  ), 0))) AS above
),
eligible AS NOT MATERIALIZED (
  SELECT number FROM inorder_turns
  WHERE conversation = :id AND number > (SELECT above FROM bounds) AND number < (:page ->> 'below')
    AND status <> 'void' AND to_seq > :after_seq
),
listed AS MATERIALIZED (
  SELECT :id AS conversation, number, number * (:page ->> 'direction') AS rank FROM (
    SELECT * FROM (SELECT * FROM eligible ORDER BY number LIMIT (:page ->> 'limit') * ((:page ->> 'direction') > 0))
    UNION
    SELECT * FROM (SELECT * FROM eligible ORDER BY number DESC LIMIT (:page ->> 'limit') * ((:page ->> 'direction') < 0))
    UNION
    SELECT turn_number FROM inorder_conversations
    WHERE id = :id AND turn_number > (:page ->> 'above') AND turn_number < (:page ->> 'below') AND turn_to > :after_seq
  )
  ORDER BY rank LIMIT (:page ->> 'limit')
),
{{listed_turns}};

-- name: turns_running
WITH listed AS MATERIALIZED (
  SELECT id AS conversation, turn_number AS number, 0 AS rank
  FROM inorder_conversations INDEXED BY inorder_conversations_due
  WHERE phase = 'running' AND id > :conversation
  ORDER BY id LIMIT :limit
),
{{listed_turns}};

-- name: turns_unsettled
-- A turn's row says `retrying` until its next attempt ends, so those that are running are left out.
WITH listed AS MATERIALIZED (
  SELECT t.conversation, t.number, 0 AS rank
  FROM inorder_turns AS t INDEXED BY inorder_turns_unsettled
  CROSS JOIN inorder_conversations AS c ON c.id = t.conversation
  WHERE t.status IN ('retrying', 'failed') AND t.status = :status
    AND (t.conversation, t.from_seq, t.number) > (:conversation, :from_seq, :number)
    AND NOT (c.turn_number IS t.number AND c.turn_status = 'running')
  ORDER BY t.conversation, t.from_seq, t.number LIMIT :limit
),
{{listed_turns}};
