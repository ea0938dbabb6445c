-- Reading turns. While a turn holds its conversation, the conversation's row is its latest record,
-- and it may have no row of its own yet.

-- part: turn_json
-- The turn numbered $1 of the conversation `c`. `t` is its own row, and `held` is `c` again if the
-- turn holds it. Either may be NULL.
json_object(
  'conversation', c.id,
  'number', $1,
  'salt', coalesce(held.turn_salt, t.salt),
  'status', coalesce(held.turn_status, nullif(t.status, 'void'), 'superseded'),
  'ending', (SELECT ending FROM inorder_turn_endings WHERE conversation = c.id AND number = $1),
  'from', coalesce(held.turn_from, t.from_seq),
  'to', coalesce(held.turn_to, t.to_seq),
  'attempt', coalesce(held.turn_attempt, t.attempt),
  'replay', coalesce(held.turn_replay, t.replay),
  'worker', iif(held.id IS NULL, t.worker, held.turn_worker),
  'startedAt', coalesce(held.turn_started_at, t.started_at),
  'dueAt', held.turn_due_at,
  'updatedAt', t.updated_at,
  'lastError', t.last_error,
  'reply', {{json_of(t, reply)}}
)

-- part: turn_has_ending
EXISTS (SELECT 1 FROM inorder_turn_endings WHERE conversation = $1.conversation AND number = $1.number)

-- part: turn_is_queued
-- Whether the turn $1 has not run yet, or waits behind another turn or a pause of its conversation $2.
($1.status = 'retrying' AND NOT ($2.turn_number IS $1.number AND $2.phase = 'retrying'))

-- part: turn_is_dismissed
($1.status = 'failed' AND {{turn_has_ending($1)}})

-- part: turn_is_superseded
EXISTS (
  SELECT 1 FROM inorder_turn_endings
  WHERE conversation = $1.conversation AND number = $1.number AND ending = 'superseded'
)

-- part: shown_turns
-- The turns in the table $1, which has (conversation, number, place). It stops one turn past
-- :bytes of replies, which tells that there are more. Split and erased turns are not shown.
SELECT {{turn_json(sized.number)}} AS json
FROM (
  SELECT $1.*, t.from_seq, coalesce(sum({{bytes_of(t, reply)}}) OVER (
    ORDER BY place, $1.conversation, t.from_seq, $1.number
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ), 0) AS before
  FROM $1 LEFT JOIN inorder_turns AS t USING (conversation, number)
) AS sized
CROSS JOIN inorder_conversations AS c ON c.id = sized.conversation
LEFT JOIN inorder_turns AS t ON t.conversation = c.id AND t.number = sized.number
LEFT JOIN inorder_conversations AS held ON held.id = c.id AND held.turn_number = sized.number
WHERE sized.before <= :bytes
  AND coalesce(held.turn_to, t.to_seq) > c.erased_through
  AND (held.id IS NOT NULL OR t.status <> 'void' OR {{turn_is_superseded(t)}})
ORDER BY sized.place, sized.conversation, sized.from_seq, sized.number

-- name: turn_shown
WITH listed (conversation, number, place) AS (SELECT :id, CAST(:number AS INTEGER), 0)
{{shown_turns(listed)}};

-- name: turns_of_conversation
-- The transcript: one page of the turns that end above :after_seq and start by :through_seq.
WITH RECURSIVE known AS MATERIALIZED (
  SELECT *, max(:after_seq, erased_through) AS floor FROM inorder_conversations WHERE id = :id
),
-- A binary search for the last turn that lies at or below the floor, with all before it. Only
-- erased turns, and applied ones that are not replays, stand in seq order and can steer it.
search (low, high) AS (
  SELECT 0, iif(floor < 0, 0, turns_made) FROM known
  UNION ALL
  SELECT iif(t.to_seq <= floor, t.number, low), iif(t.to_seq <= floor, high, (low + high - 1) / 2)
  FROM search CROSS JOIN known
  LEFT JOIN inorder_turns AS t ON t.conversation = :id AND t.number = (
    SELECT number FROM inorder_turns
    WHERE conversation = :id AND number BETWEEN (low + high + 1) / 2 AND high
      AND (to_seq <= erased_through OR status = 'done' AND NOT replay)
    ORDER BY number LIMIT 1
  )
  WHERE low < high
),
bounds AS MATERIALIZED (
  SELECT max(max(low), :page ->> 'above') AS above, (SELECT floor FROM known) AS floor FROM search
),
recorded AS NOT MATERIALIZED (
  SELECT number FROM inorder_turns AS t
  WHERE conversation = :id AND number > (SELECT above FROM bounds) AND number < (:page ->> 'below')
    AND to_seq > (SELECT floor FROM bounds) AND from_seq <= :through_seq
    AND (status <> 'void' OR :superseded AND {{turn_is_superseded(t)}})
    AND (:dismissed IS NULL OR :dismissed = {{turn_is_dismissed(t)}})
),
listed AS MATERIALIZED (
  SELECT :id AS conversation, number, iif(:page ->> 'oldest', number, -number) AS place FROM (
    SELECT * FROM (SELECT * FROM recorded ORDER BY number LIMIT :page ->> 'oldest')
    UNION
    SELECT * FROM (SELECT * FROM recorded ORDER BY number DESC LIMIT :page ->> 'newest')
    UNION
    SELECT turn_number FROM known
    WHERE turn_number > (:page ->> 'above') AND turn_number < (:page ->> 'below')
      AND turn_to > floor AND turn_from <= :through_seq AND :dismissed IS NOT 1
  )
)
{{shown_turns(listed)}};

-- name: turns_running
WITH listed AS MATERIALIZED (
  SELECT id AS conversation, turn_number AS number, 0 AS place
  FROM inorder_conversations AS c INDEXED BY inorder_conversations_due
  WHERE phase = 'running' AND id > :conversation AND id BETWEEN :lowest AND :highest
    AND {{in_stream(c.id)}}
  ORDER BY id LIMIT :limit
)
{{shown_turns(listed)}};

-- name: turns_unsettled
-- The retrying or the failed turns. :dismissed and :queued are filters, and may be NULL.
WITH listed AS MATERIALIZED (
  SELECT t.conversation, t.number, 0 AS place
  FROM inorder_turns AS t INDEXED BY inorder_turns_unsettled
  CROSS JOIN inorder_conversations AS c ON c.id = t.conversation
  -- The IN only permits the index. If it came first, SQLite would seek by it and sort every turn.
  WHERE t.status = :status AND t.status IN ('retrying', 'failed')
    AND (t.conversation, t.from_seq, t.number) > (:conversation, :from_seq, :number)
    AND t.conversation <= :highest AND {{in_stream(t.conversation)}}
    AND t.to_seq > c.erased_through
    -- A turn's own row says `retrying` until its next attempt ends.
    AND NOT (c.turn_number IS t.number AND c.turn_status = 'running')
    AND (:dismissed IS NULL OR :dismissed = {{turn_is_dismissed(t)}})
    AND (:queued IS NULL OR :queued = {{turn_is_queued(t, c)}})
  ORDER BY t.conversation, t.from_seq, t.number LIMIT :limit
)
{{shown_turns(listed)}};
