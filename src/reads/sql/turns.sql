-- The turns in `listed`, to one past :bytes. For a turn that holds its conversation, that row is
-- the more recent.
, sized AS (
  SELECT listed.*, coalesce(sum(octet_length(t.reply)) OVER (
    ORDER BY rank, listed.conversation, t.from_seq, listed.number
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ), 0) AS before
  FROM listed LEFT JOIN inorder_turns AS t USING (conversation, number)
)
SELECT json_object(
  'conversation', sized.conversation,
  'number', sized.number,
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
