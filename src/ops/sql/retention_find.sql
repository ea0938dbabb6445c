-- The next :step conversations, each as [id, whether it has anything older than :before].
-- An index by age would cost a row written per message, so retention walks them all in turn.
SELECT json_array(c.id, coalesce(
  (SELECT updated_at FROM turns WHERE conversation = c.id ORDER BY number LIMIT 1),
  (SELECT received_at FROM messages WHERE conversation = c.id ORDER BY seq LIMIT 1),
  :before + 1
) <= :before) AS json
FROM inorder_conversations AS c
WHERE c.id > :after ORDER BY c.id LIMIT :step
