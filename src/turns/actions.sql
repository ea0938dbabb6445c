-- What operators and callers do to turns and streams.

-- name: unsettled
-- [conversation, first seq, number] of the turns with one status that are not dismissed, after a
-- position in that order. :last_id bounds the conversations.
SELECT json_array(conversation, from_seq, number) AS json
FROM inorder_turns AS t INDEXED BY inorder_turns_unsettled
WHERE status IN ('retrying', 'failed') AND status = :status
  AND (conversation, from_seq, number) > (:conversation, :from_seq, :number)
  AND conversation <= :last_id AND updated_at <= :updated_through
  AND (:stream IS NULL OR :stream = {{stream_of(t.conversation)}})
  AND (:queued IS NULL OR :queued = (
    SELECT {{turn_is_queued(t, c)}} FROM inorder_conversations AS c WHERE c.id = t.conversation
  ))
  AND NOT EXISTS (
    SELECT 1 FROM inorder_turn_endings WHERE conversation = t.conversation AND number = t.number
  )
ORDER BY conversation, from_seq, number LIMIT :limit;

-- name: queued_turns
SELECT json_quote(number) AS json FROM inorder_turns INDEXED BY inorder_turns_unsettled
WHERE status IN ('retrying', 'failed') AND status = 'retrying' AND conversation = :id
ORDER BY from_seq, number LIMIT :limit;

-- name: turn_that_ended
-- [number, salt] of the latest turn that applied or gave up :seq. Applied turns that are not
-- replays stand in seq order, so the search stops at the first of them that lies below it.
SELECT json_array(t.number, t.salt) AS json
FROM inorder_conversations AS c
CROSS JOIN inorder_turns AS t ON t.conversation = c.id AND t.number = (
  SELECT number FROM inorder_turns
  WHERE conversation = c.id AND from_seq <= :seq AND number IS NOT c.turn_number
    AND iif(to_seq >= :seq, status IN ('done', 'failed'), status = 'done' AND NOT replay)
  ORDER BY number DESC LIMIT 1
)
WHERE c.id = :id AND c.applied_seq >= :seq AND c.erased_through < :seq AND t.to_seq >= :seq;

-- name: pause_stream
INSERT INTO inorder_streams (name, paused) VALUES (:stream, :paused)
ON CONFLICT DO UPDATE SET
  paused = :paused, resumed_at = iif(paused AND NOT :paused, :now, resumed_at);

-- name: alert_outage
-- Goes before `save_outage`, and does nothing for a stream that is held already.
INSERT INTO inorder_alerts (kind, stream, text, raised_at)
SELECT 'outage', :stream, :text, :now
WHERE NOT EXISTS (SELECT 1 FROM inorder_streams WHERE name = :stream AND held_since IS NOT NULL);

-- name: save_outage
-- :since is NULL once the outage is over.
INSERT INTO inorder_streams (name, held_since, last_error, suspects)
VALUES (:stream, :since, :error, :suspects)
ON CONFLICT DO UPDATE SET
  held_since = iif(:since IS NULL, NULL, coalesce(held_since, :since)),
  last_error = :error,
  suspects = :suspects,
  resumed_at = iif(:since IS NULL AND held_since IS NOT NULL, :now, resumed_at);

-- name: note_prefixes
UPDATE inorder_upkeep SET prefixes = :prefixes, prefixes_since = :now, labelled_at = NULL
WHERE prefixes <> :prefixes;

-- name: labels_are_due
-- Old code can write old labels for a while after a deploy. So they are checked again after waits
-- that double, up to :longest, and at once if any names a stream that there is not.
-- `label` hops along the index from one name to the next.
WITH RECURSIVE label (phase, name) AS (
  SELECT value, ''
  FROM json_each('["ready","running","retrying","queued","buffering","gap","failed","paused"]')
  UNION ALL
  SELECT phase, (
    SELECT min(stream) FROM inorder_conversations AS c
    WHERE c.phase = label.phase AND c.stream > label.name
  )
  FROM label WHERE name IS NOT NULL
)
SELECT 'true' AS json FROM inorder_upkeep
WHERE prefixes_since IS NOT NULL
    AND :now >= coalesce(labelled_at + min(labelled_at - prefixes_since, :longest), 0)
  OR EXISTS (
    SELECT 1 FROM label
    WHERE name <> '' AND name <> 'default' AND name NOT IN (SELECT key FROM json_each(prefixes))
  );

-- name: relabel
UPDATE inorder_conversations AS c SET stream = {{stream_of(c.id)}}
WHERE id IN (
  SELECT id FROM inorder_conversations AS c INDEXED BY inorder_conversations_due
  WHERE phase IS NOT NULL AND stream <> {{stream_of(c.id)}} LIMIT :step
)
RETURNING 'true' AS json;

-- name: relabel_windows
UPDATE inorder_windows SET stream = {{stream_of(through ->> '$[0][0]')}}
WHERE stream <> {{stream_of(through ->> '$[0][0]')}};

-- name: note_labelled
UPDATE inorder_upkeep SET labelled_at = :now WHERE prefixes = :prefixes;
