-- Leases a turn in each of the conversations that have been ready longest. A running conversation
-- is in another phase, so it is never picked, and its waiting messages take no slot.
, picked AS (
  SELECT * FROM (SELECT id, due_at FROM ready WHERE start_at <= :now ORDER BY due_at LIMIT :slots)
  UNION ALL
  SELECT * FROM (
    SELECT id, due_at FROM inorder_conversations
    WHERE phase = 'retrying' AND due_at <= :now
    ORDER BY due_at
    LIMIT iif(
      EXISTS (SELECT 1 FROM ready WHERE start_at <= :now), :contested_retries, :retries
    )
  )
  ORDER BY due_at LIMIT :slots
),
-- A new turn grows from the cursor, a message at a time, until a hole or a bound stops it.
-- A turn that exists stays as it is.
run (id, due_at, seq, bytes, last_seq, closes_at) AS (
  SELECT c.id, picked.due_at, coalesce(turn_to, applied_seq), coalesce(turn_bytes, 0),
    coalesce(turn_to, applied_seq + :max_messages), next_at + :window
  FROM picked CROSS JOIN inorder_conversations AS c ON c.id = picked.id
  UNION ALL
  SELECT id, due_at, m.seq, bytes + octet_length(m.body) + :overhead, last_seq, closes_at
  FROM run CROSS JOIN inorder_messages AS m ON m.conversation = run.id AND m.seq = run.seq + 1
  WHERE run.seq < last_seq AND m.received_at <= closes_at
    AND bytes + octet_length(m.body) + :overhead <= :turn_bytes
),
sized AS (
  SELECT turn.id, turn.due_at, turn.seq, turn.bytes, sum(
    turn.bytes + :turn_overhead + octet_length(c.skipped)
    + iif(c.turn_number IS NULL, 0, coalesce((
      SELECT octet_length(reply) FROM inorder_turns
      WHERE conversation = c.id AND number = c.turn_number
    ), 0))
    + iif(:history = 0, 0, (
      SELECT min(total(size), :history_bytes) FROM (
        SELECT bytes + :turn_overhead + coalesce(octet_length(reply), 0) AS size FROM inorder_turns
        WHERE conversation = c.id AND number < coalesce(c.turn_number, c.turns_made + 1)
          AND status = 'done'
        ORDER BY number DESC LIMIT :history
      )
    ))
  ) OVER (ORDER BY turn.due_at, turn.id) AS answer_bytes
  FROM (SELECT id, due_at, max(seq) AS seq, max(bytes) AS bytes FROM run GROUP BY id) AS turn
  CROSS JOIN inorder_conversations AS c ON c.id = turn.id
)
UPDATE inorder_conversations AS c SET
  version = version + 1,
  turns_made = turns_made + (turn_number IS NULL),
  turn_number = coalesce(turn_number, turns_made + 1),
  turn_status = 'running',
  turn_from = coalesce(turn_from, applied_seq + 1),
  turn_to = sized.seq,
  turn_bytes = sized.bytes,
  turn_replay = coalesce(turn_replay, 0),
  turn_salt = coalesce(turn_salt, :nonce),
  turn_attempt = coalesce(turn_attempt, 0) + 1,
  turn_leases = coalesce(turn_leases, 0) + 1,
  turn_holder = coalesce(turn_leases, 0) + 1,
  turn_worker = :worker,
  turn_started_at = :now,
  turn_due_at = :now + :lease,
  lease_ms = :lease,
  lease_ceiling = :ceiling,
  claim_nonce = :nonce,
  ready_since = sized.due_at
FROM sized
WHERE c.id = sized.id AND sized.answer_bytes <= :answer_bytes
