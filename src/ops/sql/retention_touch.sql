-- Makes a replay that was planned over the deleted messages start again.
UPDATE inorder_conversations SET version = version + 1
WHERE id IN (SELECT value FROM json_each(:ids))
