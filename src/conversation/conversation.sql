-- Reading a conversation's state, and saving a change to it under a guard.

-- part: fits_turn
-- Whether the message $1 may join a turn that has $2 messages of $3 bytes, the first of which
-- arrived at $4. $5 is the turn policy.
(
  $2 < $5 ->> 'maxMessages'
  AND $1.received_at <= $4 + ($5 ->> 'window')
  AND $3 + {{bytes_of($1, body)}} + ($5 ->> 'overhead') <= $5 ->> 'bytes'
)

-- part: is_overtaken
-- Whether a message has come that restarts the turn of the conversation `c`. $1 is the turn policy,
-- or NULL unless ON_NEW_MESSAGE is restart.
(
  $1 IS NOT NULL AND coalesce(c.turn_status IN ('running', 'retrying') AND NOT c.turn_replay, 0)
  AND EXISTS (
    SELECT 1 FROM inorder_messages AS newer
    WHERE newer.conversation = c.id AND newer.seq = c.turn_to + 1
      AND {{fits_turn(newer, c.turn_to - c.turn_from + 1, c.turn_bytes, c.next_at, $1)}}
  )
  AND NOT EXISTS (
    SELECT 1 FROM inorder_turns
    WHERE conversation = c.id AND number = c.turn_number AND winner IS NOT NULL
  )
  -- After a split, the next message has a turn of its own.
  AND NOT EXISTS (
    SELECT 1 FROM inorder_turns INDEXED BY inorder_turns_unsettled
    WHERE status IN ('retrying', 'failed') AND status = 'retrying' AND conversation = c.id
      AND from_seq = c.turn_to + 1
  )
)

-- part: is_workable
-- Whether the dispatcher may work on the conversation `c` as one of the stream in its row. It may
-- not while the conversation is parked, or is waiting for the name of its new stream.
(
  c.stream = {{stream_of(c.id)}}
  AND NOT EXISTS (SELECT 1 FROM inorder_parked WHERE conversation = c.id AND until > :now)
)

-- part: hole_end
-- The last of the missing seqs right after the cursor of the conversation `c`.
(
  SELECT coalesce(min(seq) - 1, c.head_seq) FROM inorder_messages
  WHERE conversation = c.id AND seq > c.applied_seq
)

-- part: state
-- A conversation with the turn that holds it, as the rules take it. Shared by load and claimed.
state AS NOT MATERIALIZED (
  SELECT c.*, {{json_of(t, reply)}} AS turn_reply, json_object(
    'id', c.id,
    'version', c.version,
    'start', c.start_seq,
    'cursor', c.applied_seq,
    'paused', c.paused,
    'seeksStart', {{seeks_start(c)}} AND c.backlog > 0,
    'isLog', c.deliver IS 0,
    'canHaveHoles', c.stamping IS 'producer',
    'skipped', json(c.skipped),
    'flaggedThrough', c.flagged_through,
    'skipThrough', c.skip_through,
    'turnsMade', c.turns_made,
    -- D1 lets a function take 32 arguments.
    'turn', json(iif(c.turn_number IS NULL, NULL, json_insert(json_object(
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
    ), '$.patientUntil', c.turn_patient_until)))
  ) AS conversation
  FROM inorder_conversations AS c
  LEFT JOIN inorder_turns AS t ON t.conversation = c.id AND t.number = c.turn_number
)

-- name: load
-- :wanted is [{id, stream, turns: [number], restart?, splits}]. Beside the state come those turns, the next
-- queued one, and what is known of the hole right after the cursor.
WITH {{state}}
SELECT json_object(
  'conversation', json(c.conversation),
  'others', (
    SELECT json_group_array(json_object(
      'number', t.number, 'status', t.status, 'from', t.from_seq, 'to', t.to_seq, 'bytes', t.bytes,
      'replay', t.replay, 'salt', t.salt, 'attempt', t.attempt, 'leases', t.leases,
      'holder', t.holder, 'winner', t.winner, 'worker', t.worker, 'startedAt', t.started_at,
      'isDismissed', t.status = 'failed' AND EXISTS (
        SELECT 1 FROM inorder_turn_endings WHERE conversation = c.id AND number = t.number
      )
    ))
    FROM inorder_turns AS t
    WHERE t.conversation = c.id AND t.number IS NOT c.turn_number AND t.number IN (
      SELECT value FROM json_each(wanted.value, '$.turns')
      UNION ALL
      SELECT * FROM (
        SELECT number FROM inorder_turns INDEXED BY inorder_turns_unsettled
        WHERE status IN ('retrying', 'failed') AND status = 'retrying' AND conversation = c.id
        ORDER BY from_seq, number LIMIT 1
      )
    )
  ),
  'isOvertaken', {{is_overtaken((wanted.value ->> 'restart'))}},
  'sizes', (
    SELECT json_group_array(json_array(seq, {{bytes_of(inorder_messages, body)}})) FROM inorder_messages
    WHERE wanted.value ->> 'splits' AND conversation = c.id AND seq BETWEEN c.turn_from AND c.turn_to
  ),
  -- In a paused stream no hole is flagged or passed.
  'hole', json(iif(c.next_at IS NOT NULL OR c.applied_seq >= c.head_seq OR EXISTS (
    SELECT 1 FROM inorder_streams WHERE name = wanted.value ->> 'stream' AND paused
  ), NULL, (
    SELECT json_object('through', through, 'evidence', (
      SELECT json_group_array(json_array(through_seq, seen_at)) FROM (
        SELECT through_seq, seen_at FROM inorder_evidence
        WHERE conversation = c.id AND through_seq > c.applied_seq AND through_seq <= (
          SELECT min(through_seq) FROM inorder_evidence
          WHERE conversation = c.id AND through_seq >= through
        )
        ORDER BY through_seq LIMIT 1000
      )
    ))
    FROM (SELECT {{hole_end}} AS through)
  )))
) AS json
FROM json_each(:wanted) AS wanted
CROSS JOIN state AS c ON c.id = wanted.value ->> 'id';

-- name: save_guard
-- Aborts the batch if a conversation has changed or gone since it was read, or a message has
-- arrived among the seqs that were judged missing, or one that restarts its turn.
-- :guards is [[id, version, missing from, missing to, turn policy if a message could restart it]].
INSERT INTO inorder_guard
SELECT 1
FROM json_each(:guards) AS assumed
LEFT JOIN inorder_conversations AS c ON c.id = assumed.value ->> 0
WHERE c.version IS NOT assumed.value ->> 1
  OR EXISTS (
    SELECT 1 FROM inorder_messages
    WHERE conversation = c.id AND seq BETWEEN assumed.value ->> 2 AND assumed.value ->> 3
  )
  OR {{is_overtaken((assumed.value ->> 4))}};

-- name: save_turns
-- A reply or an error is sent only when it is new.
-- MATERIALIZED, or json_each would turn an item back into text at each use of `value`.
WITH item AS MATERIALIZED (SELECT value FROM json_each(:turns))
INSERT INTO inorder_turns (
  conversation, number, status, from_seq, to_seq, bytes, replay, salt,
  attempt, leases, holder, winner, worker, started_at, updated_at, last_error, reply, text_id
)
SELECT value ->> 'id', value ->> '$.turn.number', value ->> '$.turn.status',
  value ->> '$.turn.from', value ->> '$.turn.to', value ->> '$.turn.bytes',
  value ->> '$.turn.replay', value ->> '$.turn.salt', value ->> '$.turn.attempt',
  value ->> '$.turn.leases', value ->> '$.turn.holder', value ->> '$.turn.winner',
  value ->> '$.turn.worker', value ->> '$.turn.startedAt', :now,
  value ->> 'error', {{kept_text(value, 'reply')}}
FROM item
WHERE true
ON CONFLICT DO UPDATE SET
  status = excluded.status,
  replay = excluded.replay,
  attempt = excluded.attempt,
  leases = excluded.leases,
  holder = excluded.holder,
  winner = excluded.winner,
  worker = excluded.worker,
  started_at = excluded.started_at,
  updated_at = excluded.updated_at,
  last_error = coalesce(excluded.last_error, last_error),
  reply = coalesce(excluded.reply, reply),
  text_id = coalesce(excluded.text_id, text_id);

-- name: save_marks
-- Marks the messages of a turn that was given up, or clears those of a replay that was applied.
UPDATE inorder_messages AS m SET unapplied = mark.value ->> 'unapplied'
FROM json_each(:marks) AS mark
WHERE m.conversation = mark.value ->> 'id'
  AND m.seq BETWEEN mark.value ->> '$.range.fromSeq' AND mark.value ->> '$.range.toSeq'
  AND m.unapplied IS NOT mark.value ->> 'unapplied'
  -- What has been applied stays so when its replay is given up.
  AND (m.unapplied IS NOT NULL OR NOT mark.value ->> 'is_replay');

-- name: save_flags
-- :gaps is [[id, {fromSeq, toSeq}, when to ask its source again, if it has one]].
INSERT INTO inorder_gaps (
  conversation, from_seq, to_seq, status, flagged_at, awaited, given_up, ask_at
)
SELECT value ->> 0, value ->> '$[1].fromSeq', value ->> '$[1].toSeq', 'open', :now,
  (value ->> '$[1].toSeq') - (value ->> '$[1].fromSeq') + 1, 0, value ->> 2
FROM json_each(:gaps);

-- name: save_endings
-- :endings is [[id, turn number, ending]].
INSERT OR REPLACE INTO inorder_turn_endings (conversation, number, ending)
SELECT value ->> 0, value ->> 1, value ->> 2 FROM json_each(:endings);

-- name: drop_endings
-- :turns is [[id, turn number]].
DELETE FROM inorder_turn_endings
WHERE (conversation, number) IN (SELECT value ->> 0, value ->> 1 FROM json_each(:turns));

-- name: save_skips
-- Gives up what a gap still awaits through a seq. :skips is [[id, the gap's last seq, through]].
WITH remaining AS MATERIALIZED (
  SELECT g.position, g.to_seq - max(skip.value ->> 2, c.applied_seq) - (
    SELECT count(*) FROM inorder_messages
    WHERE conversation = c.id AND seq > max(skip.value ->> 2, c.applied_seq) AND seq <= g.to_seq
  ) AS count
  FROM json_each(:skips) AS skip
  CROSS JOIN inorder_conversations AS c ON c.id = skip.value ->> 0
  CROSS JOIN inorder_gaps AS g ON g.conversation = c.id AND g.to_seq = skip.value ->> 1
  WHERE g.status = 'open'
)
UPDATE inorder_gaps SET
  given_up = given_up + awaited - remaining.count,
  awaited = remaining.count,
  status = iif(remaining.count = 0, 'skipped', 'open')
FROM remaining
WHERE inorder_gaps.position = remaining.position;

-- name: save_evidence
-- Drops the evidence that a cursor has passed. :cursors is [[id, cursor]].
DELETE FROM inorder_evidence
WHERE (conversation, through_seq) IN (
  SELECT e.conversation, e.through_seq
  FROM json_each(:cursors) AS passed
  CROSS JOIN inorder_evidence AS e
    ON e.conversation = passed.value ->> 0 AND e.through_seq <= passed.value ->> 1
);

-- name: save_conversations
-- What lies ahead is looked up here, in the transaction that releases the conversation, so a
-- message that landed since the read is never stranded. The conversation goes to the back.
WITH new AS MATERIALIZED (
  SELECT value, value ->> 'id' AS id, value ->> 'cursor' AS cursor, value ->> 'turn' AS turn,
    value ->> 'quiet' AS quiet
  FROM json_each(:conversations)
)
UPDATE inorder_conversations AS c SET
  version = version + 1,
  stream = new.value ->> 'stream',
  start_seq = coalesce(new.value ->> 'start', start_seq),
  seeks_start = seeks_start AND new.value ->> 'start' IS NULL,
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
  turn_patient_until = new.turn ->> 'patientUntil',
  claim_nonce = NULL,
  ready_since = {{ready_at(
    new.quiet, new.cursor, c.backlog - (new.value ->> 'passed'), c.last_at,
    (SELECT received_at FROM inorder_messages WHERE conversation = c.id AND seq = new.cursor + 1),
    :now
  )}},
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
RETURNING json_quote(iif(phase IS NULL, id, NULL)) AS json;

-- name: sizes
-- [seq, bytes] of each message in a range that still has its body, a thousand to a row.
SELECT json_group_array(json_array(seq, {{bytes_of(inorder_messages, body)}})) AS json
FROM inorder_messages
WHERE conversation = :id AND seq BETWEEN :from_seq AND :to_seq AND body IS NOT NULL
  AND seq > (SELECT erased_through FROM inorder_conversations WHERE id = :id)
GROUP BY seq / 1000;

-- name: unapplied_seqs
SELECT json_group_array(seq) AS json FROM inorder_messages
WHERE conversation = :id AND seq BETWEEN :from_seq AND :to_seq AND unapplied IS NOT NULL;

-- name: hold_still
-- Keeps new turns from starting, so that an operator's action can get in.
INSERT INTO inorder_parked (conversation, since, until, is_fault)
SELECT value, :now, :until, 0 FROM json_each(:ids) WHERE true
ON CONFLICT DO UPDATE SET until = excluded.until WHERE NOT is_fault;

-- name: let_go
DELETE FROM inorder_parked
WHERE conversation IN (SELECT value FROM json_each(:ids)) AND NOT is_fault;

-- name: park
-- Parks a conversation for as long again as it has been failing, within :shortest and :longest.
-- So many at once are not a fault of their own, and it parks no more than :most.
INSERT INTO inorder_parked (conversation, since, until, is_fault)
SELECT :id, :now, :now + :shortest, 1
WHERE (SELECT count(*) FROM inorder_parked WHERE is_fault AND conversation <> :id) < :most
ON CONFLICT DO UPDATE SET until = :now + max(:shortest, min(:now - since, :longest)), is_fault = 1
RETURNING json_quote(until) AS json;

-- name: alert_parked
-- Goes before `park`, and does nothing for a conversation that is parked already.
INSERT INTO inorder_alerts (kind, conversation, text, raised_at)
SELECT 'parked', :id, :text, :now
WHERE NOT EXISTS (SELECT 1 FROM inorder_parked WHERE conversation = :id AND is_fault)
  AND (SELECT count(*) FROM inorder_parked WHERE is_fault AND conversation <> :id) < :most;

-- name: unpark_healed
DELETE FROM inorder_parked WHERE until < :before;
