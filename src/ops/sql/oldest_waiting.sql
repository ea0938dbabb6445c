SELECT json_array(id, waiting_since) AS json
FROM inorder_conversations INDEXED BY inorder_conversations_due
WHERE phase IS NOT NULL AND waiting_since IS NOT NULL
ORDER BY waiting_since LIMIT 1
