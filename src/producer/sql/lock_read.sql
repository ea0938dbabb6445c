SELECT json_object('token', lock_token, 'expiresAt', lock_expires_at, 'headSeq', head_seq) AS json
FROM inorder_conversations
WHERE id = :id AND stamping IS NOT 'producer'
