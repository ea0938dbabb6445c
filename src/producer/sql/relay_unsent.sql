-- What a producer that runs apart has not sent yet, as whole envelopes, each conversation in seq
-- order: at most :conversations of them, :depth messages of each, and about :bytes in all.
WITH unsent AS (
  SELECT m.conversation, m.seq,
    sum(octet_length(m.body) + octet_length(m.conversation) + 64)
      OVER (ORDER BY m.seq - c.applied_seq, c.due_at, c.id) AS bytes
  FROM (
    SELECT id, applied_seq, due_at FROM inorder_conversations
    WHERE phase = 'ready' ORDER BY due_at LIMIT :conversations
  ) AS c
  CROSS JOIN inorder_messages AS m
    ON m.conversation = c.id AND m.seq > c.applied_seq AND m.seq <= c.applied_seq + :depth
)
SELECT iif(
  m.parent_seq IS NULL,
  json_object('conversationId', m.conversation, 'seq', m.seq, 'body', json(m.body)),
  json_object(
    'conversationId', m.conversation, 'seq', m.seq, 'body', json(m.body),
    '$inorder', json_object('parentSeq', m.parent_seq)
  )
) AS json
FROM unsent
CROSS JOIN inorder_messages AS m USING (conversation, seq)
WHERE unsent.bytes <= :bytes
ORDER BY unsent.bytes
