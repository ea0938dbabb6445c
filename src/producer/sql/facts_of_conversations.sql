-- What an append must know of its conversations. :conversations is an array of ids.
SELECT json_object(
  'id', c.id,
  'stamping', c.stamping,
  'deliver', json(CASE c.deliver WHEN 1 THEN 'true' WHEN 0 THEN 'false' END),
  'start', c.start_seq,
  -- A headSeq that came first has only assumed the start, unless a gap rests on that.
  'startIsOpen', c.deliver IS NULL AND c.flagged_through < 0 AND c.erased_through < 0,
  'head', c.head_seq,
  'cursor', c.applied_seq,
  'erasedThrough', c.erased_through,
  'lock', json(iif(
    c.lock_expires_at > :now,
    json_object('token', c.lock_token, 'expiresAt', c.lock_expires_at),
    NULL
  ))
) AS json
FROM json_each(:conversations) AS wanted
CROSS JOIN inorder_conversations AS c ON c.id = wanted.value
