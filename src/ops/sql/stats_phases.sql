SELECT json_array(phase, count(*), sum(backlog), min(waiting_since)) AS json
FROM inorder_conversations INDEXED BY inorder_conversations_due
WHERE phase IS NOT NULL
GROUP BY phase
