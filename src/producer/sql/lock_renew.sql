UPDATE inorder_conversations SET
  lock_ms = coalesce(:lease, lock_ms),
  lock_expires_at = min(:now + coalesce(:lease, lock_ms), lock_ceiling)
WHERE id = :id AND lock_token = :token AND lock_expires_at > :now
RETURNING json_object('token', lock_token, 'expiresAt', lock_expires_at, 'headSeq', head_seq) AS json
