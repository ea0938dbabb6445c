DELETE FROM inorder_turns
WHERE (conversation, number) IN (
  SELECT t.conversation, t.number
  FROM json_each(:ids) AS aged
  CROSS JOIN inorder_turns AS t ON t.conversation = aged.value AND t.number IN (
    SELECT number FROM turns WHERE conversation = aged.value ORDER BY number LIMIT :depth
  )
  WHERE t.updated_at <= :before
)
RETURNING '0' AS json
