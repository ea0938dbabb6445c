-- Claiming turns, and finding what is due.

-- part: ready
-- Conversations that await a first attempt, and when TURN_QUIET lets it start.
-- Shared by claim and agenda.
ready AS NOT MATERIALIZED (
  SELECT id, due_at, CASE
    WHEN :quiet = 0 OR turn_number IS NOT NULL OR backlog >= :max_messages THEN 0
    -- It takes nine of the largest bodies to fill a turn.
    WHEN backlog > 8 AND :turn_bytes <= (
      SELECT sum(octet_length(body) + :overhead) FROM inorder_messages
      WHERE conversation = c.id AND seq > c.applied_seq
    ) THEN 0
    ELSE min(last_at + :quiet, next_at + :window)
  END AS start_at
  FROM inorder_conversations AS c
  WHERE phase = 'ready'
)

-- name: claim
-- Leases a turn in each of the conversations that have been ready longest. A running conversation
-- is in another phase, so it is never picked, and its waiting messages take no slot.
WITH RECURSIVE {{ready}},
picked AS (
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
WHERE c.id = sized.id AND sized.answer_bytes <= :answer_bytes;

-- name: claimed
-- The turns that one claim leased, longest ready first. Being a plain read, it can also find them
-- after a claim that committed and reported an error.
WITH {{state}}
SELECT json_object(
  'conversation', json(c.conversation),
  'reply', json(c.turn_reply),
  'messages', (
    SELECT json_group_array(json_object(
      'seq', seq, 'receivedAt', received_at,
      'parentSeq', coalesce(parent_seq, iif(seq = c.start_seq, 0, seq - 1)), 'body', json(body)
    ))
    FROM inorder_messages
    WHERE conversation = c.id AND seq BETWEEN c.turn_from AND c.turn_to
  )
) AS json
FROM state AS c
WHERE c.phase = 'running' AND c.due_at = :expires_at AND c.claim_nonce = :nonce
ORDER BY c.ready_since;

-- name: claimed_history
-- The latest applied turns before each turn of one claim, oldest first, within :history_bytes.
WITH earlier AS (
  SELECT c.id, c.start_seq, t.number,
    sum(t.bytes + :turn_overhead + coalesce(octet_length(t.reply), 0))
      OVER (PARTITION BY c.id ORDER BY t.number DESC) AS total
  FROM inorder_conversations AS c
  CROSS JOIN inorder_turns AS t ON t.conversation = c.id AND t.number IN (
    SELECT number FROM inorder_turns
    WHERE conversation = c.id AND number < c.turn_number AND status = 'done'
    ORDER BY number DESC LIMIT :history
  )
  WHERE c.phase = 'running' AND c.due_at = :expires_at AND c.claim_nonce = :nonce
)
SELECT json_object(
  'conversation', t.conversation,
  'number', t.number,
  'reply', json(t.reply),
  'messages', (
    SELECT json_group_array(json_object(
      'seq', seq, 'receivedAt', received_at,
      'parentSeq', coalesce(parent_seq, iif(seq = earlier.start_seq, 0, seq - 1)), 'body', json(body)
    ))
    FROM inorder_messages
    WHERE conversation = t.conversation AND seq BETWEEN t.from_seq AND t.to_seq AND body IS NOT NULL
  )
) AS json
FROM earlier
CROSS JOIN inorder_turns AS t ON t.conversation = earlier.id AND t.number = earlier.number
WHERE earlier.total <= :history_bytes
ORDER BY earlier.number;

-- name: due_work
-- What can be done now, and when more can. Each part is a seek in the index of due conversations.
WITH {{ready}}
SELECT json_object(
  'overdue', (
    SELECT json_group_array(id) FROM (
      SELECT * FROM (
        SELECT id FROM inorder_conversations
        WHERE phase = 'running' AND due_at <= :now ORDER BY due_at LIMIT :step
      )
      UNION ALL
      SELECT * FROM (
        SELECT id FROM inorder_conversations
        WHERE phase = 'buffering' AND due_at <= max(:now - :gap_timeout, 0)
        ORDER BY due_at LIMIT :step
      )
      UNION ALL
      SELECT * FROM (
        SELECT id FROM inorder_conversations WHERE phase = 'queued' ORDER BY due_at LIMIT :step
      )
    )
  ),
  'firstAttempts', (SELECT count(*) FROM (SELECT 1 FROM ready WHERE start_at <= :now LIMIT :count)),
  'retries', (
    SELECT count(*) FROM (
      SELECT 1 FROM inorder_conversations WHERE phase = 'retrying' AND due_at <= :now LIMIT :count
    )
  ),
  'leaseEndsAt', (SELECT min(due_at) FROM inorder_conversations WHERE phase = 'running'),
  'missingSince', (SELECT min(due_at) FROM inorder_conversations WHERE phase = 'buffering'),
  'retryAt', (
    SELECT min(due_at) FROM inorder_conversations WHERE phase = 'retrying' AND due_at > :now
  ),
  -- This part alone reads all that is ready, so it is left out while there is a turn to claim.
  'quietAt', iif(:quiet = 0 OR EXISTS (SELECT 1 FROM ready WHERE start_at <= :now), NULL, (
    SELECT CAST(min(start_at) AS INTEGER) FROM ready WHERE start_at > :now
  )),
  'lastAlert', (SELECT coalesce(max(id), 0) FROM inorder_alerts)
) AS json;

-- name: unsettled
-- [conversation, first seq, number] of the turns with one status, after a position in that order.
SELECT json_array(conversation, from_seq, number) AS json
FROM inorder_turns INDEXED BY inorder_turns_unsettled
WHERE status IN ('retrying', 'failed') AND status = :status
  AND (conversation, from_seq, number) > (:conversation, :from_seq, :number)
ORDER BY conversation, from_seq, number LIMIT :limit;
