-- First of the three statements that stamp messages: guard, messages, conversations.
-- Aborts the batch unless each conversation is stamped here and is as the writer assumes.
-- :conversations is [{id, count, head?, lock?, deliver?}], one entry each. :now is in epoch ms.
INSERT INTO inorder_guard
SELECT 1
FROM json_each(:conversations) AS assumed
LEFT JOIN inorder_conversations AS c ON c.id = assumed.value ->> 'id'
WHERE c.stamping = 'producer'
  OR coalesce(c.head_seq, 0) <> assumed.value ->> 'head'
  OR iif(c.lock_expires_at > :now, c.lock_token, NULL) IS NOT assumed.value ->> 'lock'
  OR c.deliver <> assumed.value ->> 'deliver'
