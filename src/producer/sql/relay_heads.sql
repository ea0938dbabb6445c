-- A headSeq envelope for each conversation that has been quiet since :before. It lets the consumer
-- flag a last message that the queue lost.
SELECT json_object('conversationId', id, 'headSeq', applied_seq) AS json
FROM inorder_conversations
WHERE phase = 'sent' AND due_at <= :before
ORDER BY due_at LIMIT :conversations
