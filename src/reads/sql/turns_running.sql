WITH listed AS MATERIALIZED (
  SELECT id AS conversation, turn_number AS number, 0 AS rank
  FROM inorder_conversations INDEXED BY inorder_conversations_due
  WHERE phase = 'running' AND id > :conversation
  ORDER BY id LIMIT :limit
)
