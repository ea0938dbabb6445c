-- Takes the lock, unless it is held or the conversation is not stamped here.
INSERT INTO inorder_conversations (id, lock_token, lock_ms, lock_expires_at, lock_ceiling)
VALUES (:id, :token, :lease, min(:now + :lease, :ceiling), :ceiling)
ON CONFLICT DO UPDATE SET
  lock_token = excluded.lock_token,
  lock_ms = excluded.lock_ms,
  lock_expires_at = excluded.lock_expires_at,
  lock_ceiling = excluded.lock_ceiling
WHERE coalesce(lock_expires_at, 0) <= :now AND stamping IS NOT 'producer'
