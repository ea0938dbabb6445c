-- The first :limit messages in :ranges, which is [[from, to]] in ascending order. It stops one
-- message past :bytes, which tells the caller that there are more.
WITH listed AS (
  SELECT seq, sum(bytes) OVER (ORDER BY seq) - bytes AS before FROM (
    SELECT m.seq, octet_length(m.body) AS bytes
    FROM json_each(:ranges) AS span
    CROSS JOIN inorder_messages AS m
      ON m.conversation = :id AND m.seq BETWEEN span.value ->> 0 AND span.value ->> 1
    WHERE m.body IS NOT NULL
    LIMIT :limit
  )
)
SELECT json_object(
  'seq', m.seq,
  'receivedAt', m.received_at,
  'parentSeq', coalesce(m.parent_seq, iif(m.seq = c.start_seq, 0, m.seq - 1)),
  'status', CASE
    WHEN m.seq BETWEEN c.turn_from AND c.turn_to AND c.turn_status <> 'retrying' THEN c.turn_status
    WHEN m.seq > c.applied_seq THEN 'waiting'
    ELSE coalesce(m.unapplied, 'applied')
  END,
  'body', json(m.body)
) AS json
FROM listed
CROSS JOIN inorder_conversations AS c ON c.id = :id
CROSS JOIN inorder_messages AS m ON m.conversation = :id AND m.seq = listed.seq
WHERE listed.before <= :bytes
ORDER BY listed.seq
