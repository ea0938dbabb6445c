-- What lies ahead is looked up here, in the transaction that releases the conversation, so a
-- message that landed since the read is never stranded. The conversation goes to the back.
WITH new AS MATERIALIZED (
  SELECT value, value ->> 'id' AS id, value ->> 'cursor' AS cursor, value ->> 'turn' AS turn
  FROM json_each(:conversations)
)
UPDATE inorder_conversations AS c SET
  version = version + 1,
  applied_seq = new.cursor,
  backlog = backlog - (new.value ->> 'passed'),
  paused = new.value ->> 'paused',
  skipped = new.value -> 'skipped',
  flagged_through = new.value ->> 'flaggedThrough',
  skip_through = new.value ->> 'skipThrough',
  turns_made = new.value ->> 'turnsMade',
  turn_number = new.turn ->> 'number',
  turn_status = new.turn ->> 'status',
  turn_from = new.turn ->> 'from',
  turn_to = new.turn ->> 'to',
  turn_bytes = new.turn ->> 'bytes',
  turn_replay = new.turn ->> 'replay',
  turn_salt = new.turn ->> 'salt',
  turn_attempt = new.turn ->> 'attempt',
  turn_leases = new.turn ->> 'leases',
  turn_holder = new.turn ->> 'holder',
  turn_worker = new.turn ->> 'worker',
  turn_started_at = new.turn ->> 'startedAt',
  turn_due_at = new.turn ->> 'dueAt',
  lease_ms = new.turn ->> 'lease',
  lease_ceiling = new.turn ->> 'ceiling',
  claim_nonce = NULL,
  ready_since = :now,
  has_queued_turns = new.turn IS NULL AND EXISTS (
    SELECT 1 FROM inorder_turns INDEXED BY inorder_turns_unsettled
    WHERE status IN ('retrying', 'failed') AND status = 'retrying' AND conversation = c.id
  ),
  (next_at, waiting_since, missing_since) = (
    -- The oldest waiting message is either the lowest, or the one that jumped the first hole.
    SELECT iif(m.seq = new.cursor + 1, m.received_at, NULL),
      min(m.received_at, coalesce(e.seen_at, m.received_at)),
      e.seen_at
    FROM (SELECT 1)
    LEFT JOIN inorder_messages AS m ON m.conversation = c.id AND m.seq = (
      SELECT min(seq) FROM inorder_messages WHERE conversation = c.id AND seq > new.cursor
    )
    LEFT JOIN inorder_evidence AS e ON e.conversation = c.id AND e.through_seq = (
      SELECT min(through_seq) FROM inorder_evidence
      WHERE conversation = c.id AND through_seq > new.cursor
    )
  )
FROM new
WHERE c.id = new.id
