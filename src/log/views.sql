-- Reading a conversation's messages.

-- name: head
SELECT json_quote(head_seq) AS json FROM inorder_conversations WHERE id = :id;

-- name: messages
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
ORDER BY listed.seq;

-- name: start_if_stored
SELECT json_quote(start_seq) AS json FROM inorder_conversations
WHERE id = :id AND EXISTS (SELECT 1 FROM inorder_messages WHERE conversation = :id AND seq = :seq);

-- name: path
-- The path down from :top to just above :floor, as [from, to] stretches with no fork inside. It
-- hops from fork to fork, so a long plain stretch costs one read.
WITH RECURSIVE stretch (from_seq, to_seq, parent_seq) AS (
  SELECT NULL, NULL, :top
  UNION ALL
  SELECT coalesce(fork.seq, :floor + 1), stretch.parent_seq, nullif(fork.parent_seq, 0)
  FROM stretch
  LEFT JOIN inorder_messages AS fork ON fork.conversation = :id AND fork.seq = (
    SELECT seq FROM inorder_messages INDEXED BY inorder_messages_forks
    WHERE conversation = :id AND parent_seq IS NOT NULL
      AND seq > :floor AND seq <= stretch.parent_seq
    ORDER BY seq DESC LIMIT 1
  )
  WHERE stretch.parent_seq > :floor
)
SELECT json_array(CAST(from_seq AS INTEGER), CAST(to_seq AS INTEGER)) AS json
FROM stretch WHERE from_seq IS NOT NULL;

-- name: leaves
-- Only the last message and one just before a fork can be a leaf, unless a fork extends it.
WITH forks AS MATERIALIZED (
  SELECT seq, parent_seq FROM inorder_messages INDEXED BY inorder_messages_forks
  WHERE conversation = :id AND parent_seq IS NOT NULL
)
SELECT json_quote(m.seq) AS json
FROM (
  SELECT seq - 1 AS seq FROM forks
  UNION ALL
  SELECT max(seq) FROM inorder_messages WHERE conversation = :id
) AS tip
CROSS JOIN inorder_messages AS m ON m.conversation = :id AND m.seq = tip.seq
WHERE tip.seq > :after AND m.body IS NOT NULL AND tip.seq NOT IN (SELECT parent_seq FROM forks)
ORDER BY tip.seq LIMIT :limit;
