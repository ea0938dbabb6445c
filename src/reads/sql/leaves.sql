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
ORDER BY tip.seq LIMIT :limit
