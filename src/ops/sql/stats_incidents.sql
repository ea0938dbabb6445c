SELECT json_object(
  'openGaps', (SELECT count(*) FROM inorder_gaps WHERE status = 'open'),
  'failedTurns', (
    SELECT count(*) FROM inorder_turns INDEXED BY inorder_turns_unsettled
    WHERE status IN ('retrying', 'failed') AND status = 'failed'
  ),
  'rejects', (SELECT count(*) FROM inorder_rejects),
  'unacknowledgedAlerts', (SELECT count(*) FROM inorder_alerts WHERE acknowledged_at IS NULL)
) AS json
