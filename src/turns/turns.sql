-- Claiming turns, and finding what is due.

-- part: ready
-- The conversations of the stream $1 whose first attempt may start. $2 is :now under TURN_QUIET.
-- Otherwise it is the end of time, so that no writer's clock can delay a turn.
SELECT c.id, c.due_at, c.turn_number FROM inorder_conversations AS c
WHERE c.phase = 'ready' AND c.stream = $1 AND c.due_at <= $2 AND {{is_workable}}

-- part: retries
-- The conversations of the stream $1 whose next attempt may start.
SELECT c.id, c.due_at FROM inorder_conversations AS c
WHERE c.phase = 'retrying' AND c.stream = $1 AND c.due_at <= :now AND {{is_workable}}

-- part: is_closed
-- A dispatcher that has just started does not know yet whether the stream is held or paced.
coalesce((
  SELECT paused OR NOT :knows_stream AND coalesce(held_since, started_at) IS NOT NULL
  FROM inorder_streams WHERE name = :stream
), 0)

-- part: slots_taken
-- By the running turns of the stream $1. A parked conversation's lease cannot be ended when it has run
-- out, and must not keep its slot.
(
  SELECT count(*) FROM inorder_conversations AS c
  WHERE c.phase = 'running' AND c.stream = $1 AND (
    c.due_at > :now OR NOT EXISTS (SELECT 1 FROM inorder_parked WHERE conversation = c.id AND is_fault)
  )
)

-- part: picked
-- The conversations that a claim takes: those that have been ready longest. A running conversation
-- is in another phase, so it is never picked, and its waiting messages take no slot.
picked AS (
  -- A probe of a handler that is down takes a conversation that it has not tried, the newest first.
  SELECT * FROM (
    SELECT id, 0 AS due_at
    FROM ({{ready(:stream, :ready_by)}} ORDER BY c.due_at DESC LIMIT 100 * :is_probe)
    WHERE turn_number IS NULL LIMIT 1
  )
  UNION ALL
  SELECT id, due_at FROM ({{ready(:stream, :ready_by)}} ORDER BY c.due_at LIMIT :slots)
  UNION ALL
  SELECT * FROM (
    {{retries(:stream)}} ORDER BY c.due_at
    LIMIT iif(EXISTS ({{ready(:stream, :ready_by)}}), :contested_retries, :retries)
  )
  ORDER BY due_at
  LIMIT iif({{is_closed}}, 0, max(0, min(
    :slots - (SELECT count(*) FROM inorder_conversations AS c WHERE {{is_of_claim}}),
    iif(:most_running IS NULL, :slots, :most_running - {{slots_taken(:stream)}})
  )))
)

-- name: first_picked
WITH {{picked}}
SELECT json_quote(id) AS json FROM picked;

-- name: claim
-- Leases a turn in each picked conversation.
WITH RECURSIVE {{picked}},
-- A new turn grows from the cursor, a message at a time, until a hole or a bound stops it.
-- A turn that exists stays as it is.
run (id, due_at, seq, count, bytes, first_at) AS (
  SELECT c.id, picked.due_at, coalesce(turn_to, applied_seq), iif(turn_number IS NULL, 0, NULL),
    coalesce(turn_bytes, 0), next_at
  FROM picked CROSS JOIN inorder_conversations AS c ON c.id = picked.id
  UNION ALL
  SELECT id, due_at, m.seq, count + 1, bytes + {{bytes_of(m, body)}} + (:policy ->> 'overhead'),
    first_at
  FROM run CROSS JOIN inorder_messages AS m ON m.conversation = run.id AND m.seq = run.seq + 1
  WHERE {{fits_turn(m, count, bytes, first_at, :policy)}}
),
sized AS (
  SELECT turn.id, turn.due_at, turn.seq, turn.bytes, sum(
    turn.bytes + :turn_overhead + octet_length(c.skipped)
    + iif(c.turn_number IS NULL, 0, coalesce((
      SELECT {{bytes_of(inorder_turns, reply)}} FROM inorder_turns
      WHERE conversation = c.id AND number = c.turn_number
    ), 0))
    + iif(:history = 0, 0, (
      SELECT min(total(size), :history_bytes) FROM (
        SELECT bytes + :turn_overhead + coalesce({{bytes_of(inorder_turns, reply)}}, 0) AS size FROM inorder_turns
        WHERE conversation = c.id AND number < coalesce(c.turn_number, c.turns_made + 1)
          AND status = 'done'
        ORDER BY number DESC LIMIT :history
      )
    ))
  ) OVER line AS answer_bytes, row_number() OVER line AS place
  FROM (SELECT id, due_at, max(seq) AS seq, max(bytes) AS bytes FROM run GROUP BY id) AS turn
  CROSS JOIN inorder_conversations AS c ON c.id = turn.id
  WINDOW line AS (ORDER BY turn.due_at, turn.id)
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
  turn_salt = coalesce(turn_salt, :salt),
  turn_attempt = coalesce(turn_attempt, 0) + 1,
  turn_leases = coalesce(turn_leases, 0) + 1,
  turn_holder = coalesce(turn_leases, 0) + 1,
  turn_worker = :worker,
  turn_started_at = :now,
  turn_due_at = :now + :lease,
  lease_ms = :lease,
  lease_ceiling = :ceiling,
  turn_patient_until = iif(turn_number IS NULL, NULL, turn_patient_until),
  claim_nonce = :nonce,
  ready_since = sized.due_at
FROM sized
WHERE c.id = sized.id AND (sized.place = 1 AND :takes_any_first OR sized.answer_bytes <= :answer_bytes);

-- part: is_of_claim
(c.phase = 'running' AND c.stream = :stream AND c.due_at = :expires_at AND c.claim_nonce = :nonce)

-- name: stamp_and_claim
-- For a conversation that is idle and gets one message while nothing waits for a slot, does what
-- `stamp_conversations` and then `claim` would. Writing its row once saves two of a message's seven
-- rows. :messages is [[id, the body's bytes]]. Returns [id, head].
INSERT INTO inorder_conversations AS c (
  id, version, began_at, stream, stamping, deliver, head_seq, applied_seq, backlog,
  last_at, next_at, waiting_since, ready_since,
  turns_made, turn_number, turn_status, turn_from, turn_to, turn_bytes, turn_replay, turn_salt,
  turn_attempt, turn_leases, turn_holder, turn_started_at, turn_due_at,
  lease_ms, lease_ceiling, claim_nonce
)
SELECT id, {{first_version}}, :now, :stream, 'here', 1, seq, seq - 1, 1,
  :now, :now, :now, :now,
  number, number, 'running', seq, seq, bytes, 0, :salt,
  1, 1, 1, :now, :expires_at,
  :lease, :ceiling, :nonce
FROM (
  SELECT lone.value ->> 0 AS id, coalesce(idle.head_seq, 0) + 1 AS seq,
    coalesce(idle.turns_made, 0) + 1 AS number, (lone.value ->> 1) + :overhead AS bytes
  FROM json_each(:messages) AS lone
  LEFT JOIN inorder_conversations AS idle ON idle.id = lone.value ->> 0
  WHERE idle.phase IS NULL AND idle.deliver IS NOT 0
    AND NOT EXISTS (SELECT 1 FROM inorder_parked WHERE conversation = idle.id AND until > :now)
    AND NOT {{is_closed}}
    AND NOT EXISTS ({{ready(:stream, :ready_by)}}) AND NOT EXISTS ({{retries(:stream)}})
)
WHERE true
ON CONFLICT DO UPDATE SET
  version = version + 1,
  lock_expires_at = iif({{live_lock(c)}} IS NULL, NULL, lock_expires_at),
  (stream, stamping, deliver, head_seq, backlog) = (:stream, 'here', 1, excluded.head_seq, 1),
  (last_at, next_at, waiting_since, ready_since) = (:now, :now, :now, :now),
  (turns_made, turn_number) = (excluded.turns_made, excluded.turn_number),
  (turn_from, turn_to, turn_bytes) = (excluded.turn_from, excluded.turn_to, excluded.turn_bytes),
  (turn_status, turn_replay, turn_salt) = ('running', 0, :salt),
  (turn_attempt, turn_leases, turn_holder, turn_patient_until) = (1, 1, 1, NULL),
  (turn_started_at, turn_due_at) = (:now, :expires_at),
  (lease_ms, lease_ceiling, claim_nonce) = (:lease, :ceiling, :nonce)
RETURNING json_array(id, head_seq) AS json;

-- name: note_start
-- Keeps a slow TURN_RATE across the dispatcher's evictions, if the claim took anything.
INSERT INTO inorder_streams (name, started_at)
SELECT :stream, :now WHERE EXISTS (SELECT 1 FROM inorder_conversations AS c WHERE {{is_of_claim}})
ON CONFLICT DO UPDATE SET started_at = :now;

-- name: claimed
-- The turns that one claim leased, longest ready first. Being a plain read, it can also find them
-- after a claim that committed and reported an error.
WITH {{state}}
SELECT json_object(
  'conversation', json(c.conversation),
  'began_at', c.began_at,
  -- No turn mixes messages that have been applied with others.
  'is_replay', c.turn_replay AND EXISTS (
    SELECT 1 FROM inorder_messages WHERE conversation = c.id AND seq = c.turn_from AND unapplied IS NULL
  ),
  'reply', json(c.turn_reply),
  'messages', (
    SELECT json_group_array(json_object(
      'seq', seq, 'receivedAt', received_at,
      'parentSeq', {{parent_of(inorder_messages, c.start_seq)}},
      'stale', json(iif(:orders AND {{is_stale_message(inorder_messages)}}, 'true', 'false')),
      'body', {{json_of(inorder_messages, body)}}
    ))
    FROM inorder_messages
    WHERE conversation = c.id AND seq BETWEEN c.turn_from AND c.turn_to
  )
) AS json
FROM state AS c
WHERE {{is_of_claim}}
ORDER BY c.ready_since;

-- name: claimed_history
-- The latest applied turns before each turn of one claim, oldest first, within :history_bytes.
WITH earlier AS (
  SELECT c.id, c.start_seq, t.number,
    sum(t.bytes + :turn_overhead + coalesce({{bytes_of(t, reply)}}, 0))
      OVER (PARTITION BY c.id ORDER BY t.number DESC) AS total
  FROM inorder_conversations AS c
  CROSS JOIN inorder_turns AS t ON t.conversation = c.id AND t.number IN (
    SELECT number FROM inorder_turns
    WHERE conversation = c.id AND number < c.turn_number AND status = 'done'
    ORDER BY number DESC LIMIT :history
  ) AND t.from_seq > c.erased_through
  WHERE {{is_of_claim}}
)
SELECT json_object(
  'conversation', t.conversation,
  'number', t.number,
  'salt', t.salt,
  'reply', {{json_of(t, reply)}},
  'messages', (
    SELECT json_group_array(json_object(
      'seq', seq, 'receivedAt', received_at,
      'parentSeq', {{parent_of(inorder_messages, earlier.start_seq)}},
      'body', {{json_of(inorder_messages, body)}}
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
-- For each of :streams, what can be done now and when more can. Each part is a seek in the index of
-- due conversations. :streams is [{name, readyBy, mostRunning?, restart?}].
WITH lane AS MATERIALIZED (
  SELECT value ->> 'name' AS name, value ->> 'readyBy' AS ready_by,
    value ->> 'mostRunning' AS most_running, value ->> 'restart' AS restart
  FROM json_each(:streams)
)
-- D1 lets a function have 32 arguments, so what concerns the whole database is added by another.
SELECT json_set(json_object(
  'name', lane.name,
  'overdue', (
    SELECT json_group_array(id) FROM (
      SELECT * FROM (
        SELECT id FROM inorder_conversations AS c
        WHERE phase = 'running' AND stream = lane.name AND due_at <= :now AND {{is_workable}}
        ORDER BY due_at LIMIT :step
      )
      UNION ALL
      SELECT * FROM (
        SELECT id FROM inorder_conversations AS c
        WHERE lane.restart IS NOT NULL AND phase = 'running' AND stream = lane.name
          AND {{is_overtaken(lane.restart)}} AND {{is_workable}}
        LIMIT :step
      )
      UNION ALL
      -- There may be any number of these, so an old one is found only once it runs again.
      SELECT id FROM (
        SELECT * FROM inorder_conversations
        WHERE lane.restart IS NOT NULL AND phase = 'retrying' AND stream = lane.name
        ORDER BY due_at DESC LIMIT 32
      ) AS c
      WHERE {{is_overtaken(lane.restart)}} AND {{is_workable}}
      UNION ALL
      -- These stand before seqs that have been given up.
      SELECT * FROM (
        SELECT id FROM inorder_conversations AS c
        WHERE s.paused IS NOT 1 AND phase = 'buffering' AND stream = lane.name AND due_at = 0
          AND {{is_workable}}
        LIMIT :step
      )
      UNION ALL
      SELECT * FROM (
        SELECT id FROM inorder_conversations AS c
        WHERE phase = 'queued' AND stream = lane.name AND {{is_workable}}
        ORDER BY due_at LIMIT :step
      )
    )
  ),
  'firstAttempts', (SELECT count(*) FROM ({{ready(lane.name, lane.ready_by)}} LIMIT :count)),
  'retries', (SELECT count(*) FROM ({{retries(lane.name)}} LIMIT :count)),
  'isPaused', coalesce(s.paused, 0),
  'isFull', lane.most_running IS NOT NULL
    AND lane.most_running <= {{slots_taken(lane.name)}},
  'leaseEndsAt', {{next_due('running', :now)}},
  'retryAt', {{next_due('retrying', :now)}},
  'quietAt', {{next_due('ready', lane.ready_by)}},
  'missingSince', (
    SELECT due_at FROM inorder_conversations AS c
    WHERE phase = 'buffering' AND stream = lane.name AND due_at > 0 AND {{is_workable}}
    ORDER BY due_at LIMIT 1
  ),
  'windowSince', (SELECT min(opened_at) FROM inorder_windows WHERE stream = lane.name),
  'heldSince', s.held_since,
  'suspects', s.suspects,
  'startedAt', s.started_at
),
  '$.followUpAt', (SELECT min(due_at) FROM inorder_follow_ups),
  '$.unparkAt', (SELECT min(until) FROM inorder_parked WHERE until > :now),
  '$.lastAlert', (SELECT coalesce(max(id), 0) FROM inorder_alerts)
) AS json
FROM lane LEFT JOIN inorder_streams AS s ON s.name = lane.name;

-- part: next_due
(
  SELECT min(due_at) FROM inorder_conversations
  WHERE phase = $1 AND stream = lane.name AND due_at > $2
)
