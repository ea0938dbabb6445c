SELECT json_object(
  'position', position, 'conversationId', conversation, 'fromSeq', from_seq, 'toSeq', to_seq,
  'status', status, 'flaggedAt', flagged_at, 'late', late, 'missing', awaited + given_up
) AS json
FROM listed CROSS JOIN inorder_gaps ON position = listed.id
ORDER BY rank
