-- What can be done now, and when more can. Each part is a seek in the index of due conversations.
SELECT json_object(
  'overdue', (
    SELECT json_group_array(id) FROM (
      SELECT * FROM (
        SELECT id FROM inorder_conversations
        WHERE phase = 'running' AND due_at <= :now ORDER BY due_at LIMIT :step
      )
      UNION ALL
      SELECT * FROM (
        SELECT id FROM inorder_conversations
        WHERE phase = 'buffering' AND due_at <= max(:now - :gap_timeout, 0)
        ORDER BY due_at LIMIT :step
      )
      UNION ALL
      SELECT * FROM (
        SELECT id FROM inorder_conversations WHERE phase = 'queued' ORDER BY due_at LIMIT :step
      )
    )
  ),
  'firstAttempts', (SELECT count(*) FROM (SELECT 1 FROM ready WHERE start_at <= :now LIMIT :count)),
  'retries', (
    SELECT count(*) FROM (
      SELECT 1 FROM inorder_conversations WHERE phase = 'retrying' AND due_at <= :now LIMIT :count
    )
  ),
  'leaseEndsAt', (SELECT min(due_at) FROM inorder_conversations WHERE phase = 'running'),
  'missingSince', (SELECT min(due_at) FROM inorder_conversations WHERE phase = 'buffering'),
  'retryAt', (
    SELECT min(due_at) FROM inorder_conversations WHERE phase = 'retrying' AND due_at > :now
  ),
  -- This part alone reads all that is ready, so it is left out while there is a turn to claim.
  'quietAt', iif(:quiet = 0 OR EXISTS (SELECT 1 FROM ready WHERE start_at <= :now), NULL, (
    SELECT CAST(min(start_at) AS INTEGER) FROM ready WHERE start_at > :now
  )),
  'lastAlert', (SELECT coalesce(max(id), 0) FROM inorder_alerts)
) AS json
