-- Rebuilding what a stream has written, from its stored events.

-- name: rebuild_start
-- Returns nothing if a rebuild of something else is under way.
INSERT OR REPLACE INTO inorder_rebuilds (stream, nonce, only, started_at)
SELECT :stream, :nonce, :only, :now WHERE NOT EXISTS (
  SELECT 1 FROM inorder_rebuilds WHERE stream = :stream AND finished_at IS NULL AND only IS NOT :only
    AND :only IS NOT NULL
)
RETURNING 'true' AS json;

-- name: rebuilds_running
SELECT json_object(
  'stream', r.stream, 'nonce', r.nonce, 'only', r.only, 'after', r.after, 'is_paused', coalesce(s.paused, 0)
) AS json
FROM inorder_rebuilds AS r LEFT JOIN inorder_streams AS s ON s.name = r.stream
WHERE r.finished_at IS NULL;

-- name: rebuild_survey
-- The next conversations, to one past :events seqs. One is whole if each seq that its cursor has passed
-- is stored, or was lost in a gap.
WITH next AS MATERIALIZED (
  SELECT *, sum(span) OVER (ORDER BY id) - span AS before FROM (
    SELECT id, applied_seq - start_seq + 1 AS span FROM inorder_conversations AS c
    WHERE id >= max(:lowest, :after) AND id <> :after AND id <= :highest AND {{stream_of(c.id)}} = :stream
    ORDER BY id LIMIT :keys
  )
)
SELECT json_object(
  'id', c.id, 'version', c.version, 'start', c.start_seq, 'paused', c.paused, 'span', next.span,
  'has_replays', coalesce(c.turn_replay, 0) OR EXISTS (
    SELECT 1 FROM inorder_turns INDEXED BY inorder_turns_unsettled
    WHERE status IN ('retrying', 'failed') AND status = 'retrying' AND conversation = c.id AND replay
  ),
  'lost', iif(c.flagged_through < 0, 0, (
    SELECT coalesce(sum(given_up - late), 0) FROM inorder_gaps
    WHERE conversation = c.id AND from_seq <= c.applied_seq
  )),
  'stored', (
    SELECT json_array(count(*), coalesce(sum({{bytes_of(inorder_messages, body)}}), 0)) FROM inorder_messages
    WHERE conversation = c.id AND seq > c.erased_through AND seq <= c.applied_seq AND body IS NOT NULL
  )
) AS json
FROM next CROSS JOIN inorder_conversations AS c ON c.id = next.id
WHERE next.before < :events
ORDER BY next.id;

-- name: rebuild_events
-- [id, seq, body, whether it is stale] of what has been applied, in order.
SELECT json_array(
  m.conversation, m.seq, {{json_of(m, body)}}, json(iif(:orders AND {{is_stale_message(m)}}, 'true', 'false'))
) AS json
FROM json_each(:ids) AS item
CROSS JOIN inorder_conversations AS c ON c.id = item.value
CROSS JOIN inorder_messages AS m ON m.conversation = c.id AND m.seq <= c.applied_seq
WHERE m.unapplied IS NULL AND m.body IS NOT NULL
ORDER BY m.conversation, m.seq;

-- name: rebuild_guard
-- Aborts the batch if another dispatcher has taken this step, or the rebuild has been started again.
INSERT INTO inorder_guard
SELECT 1 WHERE NOT EXISTS (
  SELECT 1 FROM inorder_rebuilds WHERE stream = :stream AND nonce = :nonce AND after = :after
);

-- name: rebuild_advance
-- :left_alone is [[id, reason]], of which the first :most_listed are kept.
UPDATE inorder_rebuilds SET
  after = :last,
  keys_rebuilt = keys_rebuilt + :keys,
  events_applied = events_applied + :events,
  keys_left_alone = keys_left_alone + json_array_length(:left_alone),
  left_alone = iif(:left_alone = '[]', left_alone, (
    SELECT json_group_array(json(value)) FROM (
      SELECT value FROM json_each(left_alone) UNION ALL SELECT value FROM json_each(:left_alone)
      LIMIT :most_listed
    )
  ))
WHERE stream = :stream;

-- name: rebuild_void_replays
-- Replays from before would apply their messages a second time.
UPDATE inorder_turns AS t INDEXED BY inorder_turns_unsettled SET status = 'void', updated_at = :now
WHERE status IN ('retrying', 'failed') AND conversation = :id AND replay AND number <= :last_number
  AND EXISTS (SELECT 1 FROM inorder_messages WHERE conversation = :id AND seq = t.from_seq AND unapplied IS NULL);

-- name: rebuild_finish
-- It is finished once no key is working through its replays. One whose replay has failed is blocked.
UPDATE inorder_rebuilds SET finished_at = :now
WHERE stream = :stream AND nonce = :nonce AND NOT EXISTS (
  SELECT 1 FROM inorder_conversations INDEXED BY inorder_conversations_due
  WHERE phase IN ('ready', 'running', 'retrying', 'queued') AND stream = :stream
    AND (turn_replay OR has_queued_turns)
)
RETURNING 'true' AS json;
