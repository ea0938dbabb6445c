-- :heads is the rows of relay_heads.sql as an array, once the queue has taken them.
UPDATE inorder_conversations AS c SET sent_at = NULL
FROM json_each(:heads) AS head
WHERE c.id = head.value ->> 'conversationId' AND c.applied_seq = head.value ->> 'headSeq'
