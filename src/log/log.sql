-- Appending: what is read first, stamping, the reorder buffer, and locks.

-- part: stream_of
-- The name of the stream that the conversation $1 is in. :prefixes is {name: prefix}.
iif(:prefixes = '{}', 'default', coalesce((
  SELECT known.key FROM json_each(:prefixes) AS known
  WHERE known.value = substr($1, 1, length(known.value))
), 'default'))

-- part: first_version
-- A conversation that is forgotten and begun again must not repeat a version of its earlier life.
CAST(:now AS INTEGER) * 1000

-- part: start_is_open
-- Whether an envelope may still say where the conversation $1 starts. A headSeq that came first has
-- only assumed the start, unless a gap rests on that.
($1.deliver IS NULL AND $1.flagged_through < 0 AND $1.erased_through < 0)

-- part: seeks_start
-- Whether the conversation $1 has yet to settle where it starts, under START_SEQ=lowest.
($1.seeks_start AND {{is_untouched($1)}} AND $1.flagged_through < 0)

-- part: is_untouched
-- Whether nothing of the conversation $1 has been delivered, skipped or erased.
($1.turns_made = 0 AND $1.applied_seq < $1.start_seq AND $1.erased_through < 0)

-- part: live_lock
-- The token that holds the lock of the conversation $1, or NULL.
iif($1.lock_expires_at > :now, $1.lock_token, NULL)

-- part: parent_of
-- The parent of the message $1, in a conversation that starts at $2.
coalesce($1.parent_seq, iif($1.seq = $2, 0, $1.seq - 1))

-- part: covering_gap
-- $3 of the gap in the conversation $1 whose range has the seq $2, or NULL.
(
  SELECT iif(gap.from_seq <= $2, $3, NULL) FROM inorder_gaps AS gap
  WHERE gap.conversation = $1 AND gap.to_seq >= $2
  ORDER BY gap.to_seq LIMIT 1
)

-- part: ready_at
-- When the next turn of the conversation `c` may start. Under TURN_QUIET that can lie ahead, which
-- keeps a waiting conversation out of every claim's way. $1 is the turn policy, or NULL with no
-- TURN_QUIET. $2 is the cursor and $3 the backlog. $4 and $5 are the arrivals of the latest message
-- and the next one. $6 is the answer when there is nothing to wait for.
CASE
  WHEN $1 IS NULL OR $5 IS NULL THEN $6
  WHEN $3 >= $1 ->> 'maxMessages'
    -- It takes nine of the largest bodies to fill a turn.
    OR $3 > 8 AND $1 ->> 'bytes' <= (
      SELECT sum({{bytes_of(inorder_messages, body)}} + ($1 ->> 'overhead')) FROM inorder_messages
      WHERE conversation = c.id AND seq > $2
    )
    OR $4 + ($1 ->> 'quiet') <= :now OR $5 + ($1 ->> 'window') <= :now THEN min($6, :now)
  ELSE min($4 + ($1 ->> 'quiet'), $5 + ($1 ->> 'window'))
END

-- name: facts_of_conversations
-- What an append must know of its conversations. :conversations is an array of ids.
SELECT json_object(
  'id', c.id,
  'version', c.version,
  'isFree', :applies AND c.turn_number IS NULL AND NOT c.paused AND NOT c.has_queued_turns
    AND NOT EXISTS (SELECT 1 FROM inorder_parked WHERE conversation = c.id AND until > :now),
  'isUntouched', {{is_untouched(c)}},
  'mark', json(iif(:orders, {{mark_of(c.id)}}, NULL)),
  'stamping', c.stamping,
  'deliver', json(CASE c.deliver WHEN 1 THEN 'true' WHEN 0 THEN 'false' END),
  'start', c.start_seq,
  'startIsOpen', {{start_is_open(c)}},
  'seeksStart', {{seeks_start(c)}},
  'head', c.head_seq,
  'cursor', c.applied_seq,
  'erasedThrough', c.erased_through,
  'erasedWild', json(iif(c.erased_through < 0 AND c.start_seq > 0, '[]', (
    SELECT json_group_array(CAST(substr(idempotency_key, 2) AS INTEGER)) FROM inorder_erased_events
    WHERE conversation = c.id AND idempotency_key > char(10) AND idempotency_key < char(11)
  ))),
  'lock', json(iif(
    {{live_lock(c)}} IS NULL,
    NULL,
    json_object('token', c.lock_token, 'expiresAt', c.lock_expires_at)
  ))
) AS json
FROM json_each(:conversations) AS wanted
CROSS JOIN inorder_conversations AS c ON c.id = wanted.value;

-- name: facts_of_messages
-- What is stored under the seqs and keys of an append. :wanted is [{id, seq or key, bytes}].
WITH wanted AS MATERIALIZED (
  SELECT value ->> 'id' AS id, value ->> 'key' AS key, value ->> 'bytes' AS bytes,
    coalesce(value ->> 'seq', (
      SELECT seq FROM inorder_messages
      WHERE conversation = item.value ->> 'id' AND idempotency_key = item.value ->> 'key'
    )) AS seq
  FROM json_each(:wanted) AS item
)
SELECT json_object(
  'id', wanted.id,
  'key', wanted.key,
  'seq', wanted.seq,
  'stored', json(CASE
    WHEN m.seq IS NULL THEN '"Skipped"'
    WHEN m.body IS NULL THEN '"Erased"'
    -- Escapes make equal JSON at most six times as long. Leaving the rest unread keeps a batch of
    -- small messages from fetching a thousand large ones.
    WHEN {{bytes_of(m, body)}} > 6 * wanted.bytes + 1000 THEN '"Different"'
    ELSE json_object('Body', {{json_of(m, body)}})
  END)
) AS json
FROM wanted
LEFT JOIN inorder_messages AS m ON m.conversation = wanted.id AND m.seq = wanted.seq
WHERE m.seq IS NOT NULL OR {{covering_gap(wanted.id, wanted.seq, gap.status)}} <> 'filled';

-- name: facts_of_waiting
-- The stored events behind a hole that a write may fill. :brought is [[id, [lowest seq, highest]]].
SELECT json_array(c.id, m.seq, {{json_of(m, body)}}) AS json
FROM json_each(:brought) AS item
CROSS JOIN inorder_conversations AS c ON c.id = item.value ->> 0
  AND c.backlog > 0 AND c.turn_number IS NULL AND NOT c.paused
  AND c.applied_seq + 1 BETWEEN item.value ->> '$[1][0]' AND item.value ->> '$[1][1]'
CROSS JOIN inorder_messages AS m
  ON m.conversation = c.id AND m.seq BETWEEN c.applied_seq + 1 AND c.applied_seq + :most
WHERE {{bytes_of(m, body)}} <= :bytes
LIMIT :most;


-- name: gate_guard
-- Aborts a batch that would move something in one of :streams, if that has been paused.
INSERT INTO inorder_guard
SELECT 1 FROM json_each(:streams) AS moved
CROSS JOIN inorder_streams AS s ON s.name = moved.value AND s.paused;

-- name: stamp_guard
-- First of the three statements that stamp messages: guard, messages, conversations.
-- Aborts the batch unless each conversation is stamped here and is as the writer assumes.
-- :conversations is [{id, count, head?, lock?, deliver?}], one entry each. :now is in epoch ms.
INSERT INTO inorder_guard
SELECT 1
FROM json_each(:conversations) AS assumed
LEFT JOIN inorder_conversations AS c ON c.id = assumed.value ->> 'id'
WHERE c.stamping = 'producer'
  OR coalesce(c.head_seq, 0) <> assumed.value ->> 'head'
  OR {{live_lock(c)}} IS NOT assumed.value ->> 'lock'
  OR c.deliver <> assumed.value ->> 'deliver'
  OR coalesce(c.version, -1) <> assumed.value ->> 'version'
  OR {{may_not_begin(assumed.value ->> 'beginPermit')}};

-- name: stamp_messages
-- Inserts messages above their conversation's head. A known idempotency key aborts the batch.
-- :messages is [{id, place, body or textPlace, key?, parent?}], where place counts from 1 in each
-- conversation.
INSERT INTO inorder_messages (
  conversation, seq, received_at, parent_seq, idempotency_key, body, text_id
)
SELECT item.value ->> 'id', coalesce(c.head_seq, 0) + (item.value ->> 'place'), :now,
  nullif(item.value ->> 'parent', coalesce(c.head_seq, 0) + (item.value ->> 'place') - 1),
  item.value ->> 'key', {{kept_text(item.value, 'body')}}
FROM json_each(:messages) AS item
LEFT JOIN inorder_conversations AS c ON c.id = item.value ->> 'id';

-- name: stamp_conversations
-- Moves each head past the messages just inserted, and returns it as [id, head].
-- :conversations is as in `stamp_guard`. In a plain log the cursor follows the head.
INSERT INTO inorder_conversations AS c (
  id, version, began_at, stream, stamping, deliver, head_seq, applied_seq, backlog,
  last_at, next_at, waiting_since, ready_since
)
SELECT id, {{first_version}}, :now, :stream, 'here', deliver, count,
  iif(deliver, applied, count), iif(deliver, count - applied, 0),
  :now, iif(deliver AND count > applied, :now, NULL), iif(deliver AND count > applied, :now, NULL),
  {{ready_at(:quiet, 0, count, :now, :now, :now)}}
FROM (
  SELECT item.value ->> 'id' AS id, item.value ->> 'count' AS count,
    coalesce(item.value ->> 'applied', 0) AS applied,
    coalesce(
      item.value ->> 'deliver',
      (SELECT deliver FROM inorder_conversations WHERE id = item.value ->> 'id'),
      1
    ) AS deliver
  FROM json_each(:conversations) AS item
) AS c
-- `stamp_and_claim` has seen to those that have its nonce.
WHERE :nonce IS NULL
  OR NOT EXISTS (SELECT 1 FROM inorder_conversations WHERE id = c.id AND claim_nonce = :nonce)
ON CONFLICT DO UPDATE SET
  version = version + (excluded.applied_seq > 0),
  skipped = iif(excluded.applied_seq > 0, '[]', skipped),
  stream = :stream,
  stamping = 'here',
  deliver = excluded.deliver,
  head_seq = head_seq + excluded.head_seq,
  applied_seq = applied_seq + excluded.applied_seq,
  backlog = backlog + excluded.backlog,
  -- A lock that is passed as lapsed must be so for its holder too, whose :now may be earlier.
  lock_expires_at = iif({{live_lock(c)}} IS NULL, NULL, lock_expires_at),
  last_at = :now,
  next_at = coalesce(next_at, excluded.next_at),
  waiting_since = coalesce(waiting_since, excluded.waiting_since),
  ready_since = iif(turn_number IS NOT NULL, ready_since, {{ready_at(
    :quiet, c.applied_seq, c.backlog + excluded.backlog, :now, coalesce(c.next_at, :now),
    iif(c.next_at IS NULL, :now, c.ready_since)
  )}})
RETURNING json_array(id, head_seq) AS json;

-- name: buffer_guard
-- Aborts the batch if a seq that was judged timely has since been passed, or a late one erased.
-- :conversations is [{id, start, setsStart, head, timely: [seq], late: [seq], holeThrough?}], with
-- the seqs in ascending order.
INSERT INTO inorder_guard
SELECT 1
FROM json_each(:conversations) AS assumed
LEFT JOIN inorder_conversations AS c ON c.id = assumed.value ->> 'id'
WHERE c.stamping = 'here'
  OR {{may_not_begin(assumed.value ->> 'beginPermit')}}
  -- Events have been applied to it as it was read, or as it was guessed to be.
  OR coalesce(c.version, -1) <> assumed.value ->> 'version'
  OR coalesce(c.applied_seq, (assumed.value ->> 'start') - 1) <> assumed.value ->> 'idleAt'
  OR c.phase IS NOT NULL AND assumed.value ->> 'idleAt' IS NOT NULL
  -- It has been truncated or forgotten.
  OR coalesce(c.head_seq, 0) < assumed.value ->> 'headAsRead'
  OR c.erased_through >= assumed.value ->> '$.late[0]'
  OR c.id IS NOT NULL AND iif(
    c.start_seq = assumed.value ->> 'start',
    c.applied_seq >= assumed.value ->> '$.timely[0]',
    NOT (
      assumed.value ->> 'setsStart'
      AND ({{start_is_open(c)}} OR {{is_untouched(c)}} AND c.start_seq = 1 AND assumed.value ->> 'start' = 0)
    )
  );

-- name: buffer_messages
-- A seq that another consumer has just stored aborts the batch.
INSERT INTO inorder_messages (conversation, seq, received_at, parent_seq, unapplied, body, text_id)
SELECT value ->> 'id', value ->> 'seq', :now, nullif(value ->> 'parent', (value ->> 'seq') - 1),
  iif(value ->> 'late', 'late', NULL), {{kept_text(value, 'body')}}
FROM json_each(:messages);

-- name: buffer_evidence
-- Notes the time where the head is about to jump over a hole. Later traffic leaves it alone.
INSERT INTO inorder_evidence (conversation, through_seq, seen_at)
SELECT item.value ->> 'id', item.value ->> 'holeThrough', :now
FROM json_each(:conversations) AS item
LEFT JOIN inorder_conversations AS c ON c.id = item.value ->> 'id'
WHERE item.value ->> 'holeThrough'
  > max((item.value ->> 'start') - 1, iif(c.stamping IS NULL, -1, c.head_seq));

-- name: buffer_gaps_from_zero
-- These :ids turn out to count from 0, so a gap at their old start now waits for 0 too.
UPDATE inorder_gaps INDEXED BY inorder_gaps_ranges SET from_seq = 0, awaited = awaited + 1
WHERE conversation IN (SELECT value FROM json_each(:ids)) AND from_seq = 1 AND status = 'open';

-- name: buffer_drop_filled_gaps
-- Where that gap has been filled, it is forgotten, so that a missing 0 is flagged as any hole is.
DELETE FROM inorder_gaps INDEXED BY inorder_gaps_ranges
WHERE conversation IN (SELECT value FROM json_each(:ids)) AND from_seq = 1 AND status = 'filled';

-- name: buffer_unflag
-- No hole is flagged while the cursor is below `flagged_through`.
UPDATE inorder_conversations AS c SET flagged_through = -1
WHERE id IN (SELECT value FROM json_each(:ids))
  AND NOT EXISTS (SELECT 1 FROM inorder_gaps WHERE conversation = c.id);

-- name: buffer_evidence_from_zero
INSERT INTO inorder_evidence (conversation, through_seq, seen_at) SELECT value, 0, :now FROM json_each(:ids)
WHERE true
ON CONFLICT DO NOTHING;

-- name: buffer_gaps
-- Counts arrivals against the gaps that they fall in: timely ones fill, and late ones are noted.
WITH arrivals AS (
  SELECT {{covering_gap(c.id, seq.value, gap.position)}} AS gap,
    sum(list.key = 'timely' AND seq.value > c.skip_through) AS filling,
    sum(list.key = 'timely' AND seq.value <= c.skip_through) AS rescued,
    sum(list.key = 'late') AS late
  FROM json_each(:conversations) AS item
  CROSS JOIN inorder_conversations AS c ON c.id = item.value ->> 'id' AND c.flagged_through >= 0
  CROSS JOIN json_each(item.value) AS list ON list.key IN ('timely', 'late')
  CROSS JOIN json_each(list.value) AS seq ON seq.value <= c.flagged_through
  GROUP BY gap
)
UPDATE inorder_gaps SET
  late = inorder_gaps.late + arrivals.late,
  awaited = awaited - filling,
  given_up = given_up - rescued,
  -- Nobody has seen a message that comes after the dismissal.
  dismissed = dismissed AND arrivals.late = 0,
  status = CASE
    WHEN status <> 'open' OR awaited > filling THEN status
    WHEN given_up > rescued THEN 'skipped'
    ELSE 'filled'
  END
FROM arrivals
WHERE position = arrivals.gap;

-- name: buffer_conversations
-- Brings each conversation's summary up to date with the messages just buffered, and moves its cursor
-- past those that this write applies. Returns the phase that this leaves it in.
WITH placed AS MATERIALIZED (
  SELECT
    item.value ->> 'id' AS id,
    item.value ->> 'start' AS start,
    item.value ->> 'seeksStart' AS seeks_start,
    max(item.value ->> 'head', iif(c.stamping IS NULL, -1, c.head_seq)) AS head,
    json_array_length(item.value, '$.timely') AS timely,
    coalesce(c.backlog, 0) + json_array_length(item.value, '$.timely')
      - coalesce(item.value ->> 'applied', 0) AS backlog,
    iif(c.start_seq = item.value ->> 'start', c.applied_seq, (item.value ->> 'start') - 1)
      + coalesce(item.value ->> 'applied', 0) AS cursor,
    iif(item.value ->> 'applied' IS NULL, c.waiting_since, NULL) AS waiting_since
  FROM json_each(:conversations) AS item
  LEFT JOIN inorder_conversations AS c ON c.id = item.value ->> 'id'
)
INSERT INTO inorder_conversations AS c (
  id, version, began_at, stream, stamping, deliver, start_seq, seeks_start, head_seq, applied_seq, backlog,
  last_at, waiting_since, next_at, ready_since, missing_since
)
SELECT id, {{first_version}}, :now, :stream, 'producer', iif(timely, 1, NULL), start, seeks_start,
  head, cursor, backlog, iif(timely, :now, NULL),
  iif(backlog = 0, NULL, coalesce(waiting_since, (
    SELECT received_at FROM inorder_messages WHERE conversation = id AND seq > cursor ORDER BY seq LIMIT 1
  ))),
  next.received_at, {{ready_at(:quiet, cursor, backlog, :now, next.received_at, :now)}},
  iif(head = cursor, NULL, (
    SELECT seen_at FROM inorder_evidence WHERE conversation = id AND through_seq > cursor
    ORDER BY through_seq LIMIT 1
  ))
FROM placed AS c
LEFT JOIN inorder_messages AS next ON next.conversation = id AND next.seq = cursor + 1
WHERE true
ON CONFLICT DO UPDATE SET
  version = version + (applied_seq <> excluded.applied_seq OR start_seq <> excluded.start_seq),
  skipped = iif(applied_seq < excluded.applied_seq, '[]', skipped),
  stream = :stream,
  stamping = 'producer',
  deliver = coalesce(deliver, excluded.deliver),
  start_seq = excluded.start_seq,
  seeks_start = excluded.seeks_start AND (seeks_start OR stamping IS NULL),
  head_seq = excluded.head_seq,
  applied_seq = excluded.applied_seq,
  backlog = excluded.backlog,
  last_at = coalesce(excluded.last_at, last_at),
  waiting_since = excluded.waiting_since,
  -- While a hole is next, this stays at when the cursor came to it.
  ready_since = iif(turn_number IS NOT NULL, ready_since, {{ready_at(
    :quiet, excluded.applied_seq, excluded.backlog, coalesce(excluded.last_at, c.last_at), excluded.next_at,
    iif(
      c.applied_seq < excluded.applied_seq
        OR c.next_at IS NULL AND (excluded.next_at IS NOT NULL OR c.phase IS NULL),
      :now, c.ready_since
    )
  )}}),
  next_at = excluded.next_at,
  missing_since = excluded.missing_since
RETURNING json_quote(phase) AS json;

-- name: alert_stale
-- :alerts is [{conversation, text, seq}]. A conversation that has had one since :since gets none.
INSERT INTO inorder_alerts (kind, conversation, text, seq, raised_at)
SELECT 'stale', value ->> 'conversation', value ->> 'text', value ->> 'seq', :now
FROM json_each(:alerts) AS item
WHERE NOT EXISTS (
  SELECT 1 FROM inorder_alerts
  WHERE kind = 'stale' AND conversation = item.value ->> 'conversation' AND raised_at > :since
);

-- name: lock_read
SELECT json_object('token', lock_token, 'expiresAt', lock_expires_at, 'headSeq', head_seq) AS json
FROM inorder_conversations
WHERE id = :id AND stamping IS NOT 'producer';

-- name: lock_release
UPDATE inorder_conversations
SET lock_token = NULL, lock_ms = NULL, lock_expires_at = NULL, lock_ceiling = NULL
WHERE id = :id AND {{live_lock(inorder_conversations)}} = :token
RETURNING 'true' AS json;

-- name: lock_renew
UPDATE inorder_conversations SET
  lock_ms = coalesce(:lease, lock_ms),
  lock_expires_at = min(:now + coalesce(:lease, lock_ms), lock_ceiling)
WHERE id = :id AND {{live_lock(inorder_conversations)}} = :token
RETURNING json_object('token', lock_token, 'expiresAt', lock_expires_at, 'headSeq', head_seq) AS json;

-- name: lock_guard
INSERT INTO inorder_guard
SELECT 1 FROM (SELECT 1) LEFT JOIN inorder_conversations AS c ON c.id = :id
WHERE {{may_not_begin(:begin_permit)}};

-- name: lock_take
-- Takes the lock, unless it is held or the conversation is not stamped here.
INSERT INTO inorder_conversations (
  id, version, began_at, lock_token, lock_ms, lock_expires_at, lock_ceiling
)
VALUES (:id, {{first_version}}, :now, :token, :lease, min(:now + :lease, :ceiling), :ceiling)
ON CONFLICT DO UPDATE SET
  lock_token = excluded.lock_token,
  lock_ms = excluded.lock_ms,
  lock_expires_at = excluded.lock_expires_at,
  lock_ceiling = excluded.lock_ceiling
WHERE {{live_lock(inorder_conversations)}} IS NULL AND stamping IS NOT 'producer';
