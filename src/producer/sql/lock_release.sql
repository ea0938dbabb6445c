UPDATE inorder_conversations
SET lock_token = NULL, lock_ms = NULL, lock_expires_at = NULL, lock_ceiling = NULL
WHERE id = :id AND lock_token = :token AND lock_expires_at > :now
RETURNING 'true' AS json
