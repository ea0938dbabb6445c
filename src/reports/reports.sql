-- Where each conversation stands, and the figures of the whole system.

-- part: listed_conversations
-- The conversations in `listed`. Holes are looked for among the first :scan buffered messages.
SELECT json_object(
  'id', c.id,
  'since', listed.since,
  'phase', c.phase,
  'start', c.start_seq,
  'head', c.head_seq,
  'cursor', c.applied_seq,
  'backlog', c.backlog,
  'deliver', c.deliver IS NOT 0,
  'paused', c.paused,
  'waitingSince', c.waiting_since,
  'lockExpiresAt', c.lock_expires_at,
  'skipThrough', c.skip_through,
  'openGap', iif(c.flagged_through <= c.applied_seq, NULL, (
    SELECT to_seq FROM inorder_gaps
    WHERE conversation = c.id AND to_seq = c.flagged_through AND +status = 'open'
  )),
  'holes', json(iif(c.backlog = c.head_seq - c.applied_seq, '[]', (
    SELECT json_group_array(json_array(before + 1, seq - 1)) FROM (
      SELECT * FROM (
        SELECT seq, lag(seq, 1, c.applied_seq) OVER (ORDER BY seq) AS before FROM (
          SELECT * FROM (
            SELECT seq FROM inorder_messages
            WHERE conversation = c.id AND seq > c.applied_seq ORDER BY seq LIMIT :scan
          )
          UNION ALL
          SELECT c.head_seq + 1 WHERE c.backlog <= :scan
        )
      )
      WHERE seq > before + 1 LIMIT :holes
    )
  ))),
  'evidence', json(iif(c.missing_since IS NULL, '[]', (
    SELECT json_group_array(json_array(through_seq, seen_at)) FROM (
      SELECT through_seq, seen_at FROM inorder_evidence
      WHERE conversation = c.id AND through_seq > c.applied_seq ORDER BY through_seq LIMIT :scan
    )
  ))),
  'turn', json(iif(c.turn_number IS NULL, NULL, json_object(
    'conversation', c.id, 'number', c.turn_number, 'salt', c.turn_salt, 'status', c.turn_status,
    'from', c.turn_from, 'to', c.turn_to, 'attempt', c.turn_attempt, 'replay', c.turn_replay,
    'worker', c.turn_worker, 'startedAt', c.turn_started_at, 'dueAt', c.turn_due_at,
    'updatedAt', t.updated_at, 'lastError', t.last_error, 'reply', json(t.reply)
  )))
) AS json
FROM listed
CROSS JOIN inorder_conversations AS c ON c.id = listed.id
LEFT JOIN inorder_turns AS t ON t.conversation = c.id AND t.number = c.turn_number
ORDER BY listed.since, listed.id

-- name: conversation_one
WITH listed (id, since) AS (SELECT :id, 0)
{{listed_conversations}};

-- name: conversations_by_id
WITH listed AS MATERIALIZED (
  SELECT id, 0 AS since FROM inorder_conversations
  WHERE id >= max(:prefix, :after_id) AND id <> :after_id AND id <= :prefix || char(1114111)
    AND (NOT :only_idle OR coalesce(phase, 'sent') = 'sent')
  ORDER BY id LIMIT :limit
)
{{listed_conversations}};

-- name: conversations_by_wait
-- Longest waiting first. It sorts the conversations in these phases, and reads no idle one.
WITH listed AS MATERIALIZED (
  SELECT c.id, coalesce(c.waiting_since, c.missing_since, 1 << 53) AS since
  FROM json_each(:phases) AS wanted
  CROSS JOIN inorder_conversations AS c INDEXED BY inorder_conversations_due
    ON c.phase = wanted.value
  WHERE substr(c.id, 1, length(:prefix)) = :prefix AND (since, c.id) > (:after_since, :after_id)
  ORDER BY since, c.id LIMIT :limit
)
{{listed_conversations}};

-- name: stats_phases
SELECT json_array(phase, count(*), sum(backlog), min(waiting_since)) AS json
FROM inorder_conversations INDEXED BY inorder_conversations_due
WHERE phase IS NOT NULL
GROUP BY phase;

-- name: stats_incidents
SELECT json_object(
  'openGaps', (SELECT count(*) FROM inorder_gaps WHERE status = 'open'),
  'failedTurns', (
    SELECT count(*) FROM inorder_turns INDEXED BY inorder_turns_unsettled
    WHERE status IN ('retrying', 'failed') AND status = 'failed'
  ),
  'rejects', (SELECT count(*) FROM inorder_rejects),
  'unacknowledgedAlerts', (SELECT count(*) FROM inorder_alerts WHERE acknowledged_at IS NULL)
) AS json;
