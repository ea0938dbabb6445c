-- A conversation with the turn that holds it, as the rules take it. Shared by load and claimed.
WITH state AS NOT MATERIALIZED (
  SELECT c.*, t.reply AS turn_reply, json_object(
    'id', c.id,
    'version', c.version,
    'cursor', c.applied_seq,
    'paused', c.paused,
    'isLog', c.deliver IS 0,
    'canHaveHoles', c.stamping IS 'producer',
    'skipped', json(c.skipped),
    'flaggedThrough', c.flagged_through,
    'skipThrough', c.skip_through,
    'turnsMade', c.turns_made,
    'turn', json(iif(c.turn_number IS NULL, NULL, json_object(
      'number', c.turn_number,
      'status', c.turn_status,
      'from', c.turn_from,
      'to', c.turn_to,
      'bytes', c.turn_bytes,
      'replay', c.turn_replay,
      'salt', c.turn_salt,
      'attempt', c.turn_attempt,
      'leases', c.turn_leases,
      'holder', c.turn_holder,
      'winner', t.winner,
      'worker', c.turn_worker,
      'startedAt', c.turn_started_at,
      'dueAt', c.turn_due_at,
      'lease', c.lease_ms,
      'ceiling', c.lease_ceiling
    )))
  ) AS conversation
  FROM inorder_conversations AS c
  LEFT JOIN inorder_turns AS t ON t.conversation = c.id AND t.number = c.turn_number
)
