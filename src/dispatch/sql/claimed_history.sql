-- The latest applied turns before each turn of one claim, oldest first, within :history_bytes.
WITH earlier AS (
  SELECT c.id, c.start_seq, t.number,
    sum(t.bytes + :turn_overhead + coalesce(octet_length(t.reply), 0))
      OVER (PARTITION BY c.id ORDER BY t.number DESC) AS total
  FROM inorder_conversations AS c
  CROSS JOIN inorder_turns AS t ON t.conversation = c.id AND t.number IN (
    SELECT number FROM inorder_turns
    WHERE conversation = c.id AND number < c.turn_number AND status = 'done'
    ORDER BY number DESC LIMIT :history
  )
  WHERE c.phase = 'running' AND c.due_at = :expires_at AND c.claim_nonce = :nonce
)
SELECT json_object(
  'conversation', t.conversation,
  'number', t.number,
  'reply', json(t.reply),
  'messages', (
    SELECT json_group_array(json_object(
      'seq', seq, 'receivedAt', received_at,
      'parentSeq', coalesce(parent_seq, iif(seq = earlier.start_seq, 0, seq - 1)), 'body', json(body)
    ))
    FROM inorder_messages
    WHERE conversation = t.conversation AND seq BETWEEN t.from_seq AND t.to_seq AND body IS NOT NULL
  )
) AS json
FROM earlier
CROSS JOIN inorder_turns AS t ON t.conversation = earlier.id AND t.number = earlier.number
WHERE earlier.total <= :history_bytes
ORDER BY earlier.number
