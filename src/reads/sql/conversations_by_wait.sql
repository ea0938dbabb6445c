-- Longest waiting first. It sorts the conversations in these phases, and reads no idle one.
WITH listed AS MATERIALIZED (
  SELECT c.id, coalesce(c.waiting_since, c.missing_since, 1 << 53) AS since
  FROM json_each(:phases) AS wanted
  CROSS JOIN inorder_conversations AS c INDEXED BY inorder_conversations_due
    ON c.phase = wanted.value
  WHERE substr(c.id, 1, length(:prefix)) = :prefix AND (since, c.id) > (:after_since, :after_id)
  ORDER BY since, c.id LIMIT :limit
)
