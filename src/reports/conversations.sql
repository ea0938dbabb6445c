-- Where each conversation stands, and what became of its seqs.

-- part: holes
-- The first :holes ranges that the conversation `c` is missing, as [from, to, known since]. It hops
-- from hole to hole, and stops when it has found every missing seq or passed :scan stored ones.
WITH RECURSIVE hole (number, from_seq, to_seq, missing_before) AS (
  SELECT 0, c.applied_seq + 1, c.applied_seq, 0
  UNION ALL
  SELECT number + 1, first.value, min(
    coalesce((
      SELECT min(seq) - 1 FROM inorder_messages WHERE conversation = c.id AND seq > first.value
    ), c.head_seq),
    -- A range is cut where its deadline changes.
    coalesce((
      SELECT min(through_seq) FROM inorder_evidence
      WHERE conversation = c.id AND through_seq >= first.value
    ), c.head_seq)
  ), missing_before + to_seq - from_seq + 1
  FROM hole
  -- SQL has no variables, so this table of one row names the next missing seq.
  CROSS JOIN json_each(json_array(iif({{is_stored(to_seq + 1)}}, (
    SELECT m.seq + 1 FROM inorder_messages AS m
    WHERE m.conversation = c.id AND m.seq > to_seq
      AND m.seq <= c.applied_seq + missing_before + to_seq - from_seq + 1 + :scan
      AND NOT {{is_stored(m.seq + 1)}}
    ORDER BY m.seq LIMIT 1
  ), to_seq + 1))) AS first
  WHERE number < :holes
    AND missing_before + to_seq - from_seq + 1 < c.head_seq - c.applied_seq - c.backlog
    AND first.value <= c.head_seq
)
SELECT json_group_array(json_array(from_seq, to_seq, (
  SELECT seen_at FROM inorder_evidence WHERE conversation = c.id AND through_seq >= from_seq
  ORDER BY through_seq LIMIT 1
)))
FROM hole WHERE number > 0

-- part: is_stored
EXISTS (SELECT 1 FROM inorder_messages WHERE conversation = c.id AND seq = $1)

-- part: shown_conversations
-- The conversations in the table $1, which has (id, since), in that order.
-- D1 lets a function have 32 arguments, which is why there are two.
SELECT json_set(json_object(
  'id', c.id,
  'since', $1.since,
  'phase', c.phase,
  'start', c.start_seq,
  'head', c.head_seq,
  'cursor', c.applied_seq,
  'backlog', c.backlog,
  'deliver', c.deliver IS NOT 0,
  'paused', c.paused,
  'waitingSince', c.waiting_since,
  'lockExpiresAt', c.lock_expires_at,
  'skipThrough', c.skip_through,
  'parkedUntil', (SELECT until FROM inorder_parked WHERE conversation = c.id AND is_fault),
  'stop', iif(c.paused, (SELECT cause FROM inorder_stops WHERE conversation = c.id), NULL),
  'openGap', iif(c.flagged_through <= c.applied_seq, NULL, (
    SELECT to_seq FROM inorder_gaps
    WHERE conversation = c.id AND to_seq = c.flagged_through AND +status = 'open'
  )),
  'holes', json(iif(c.backlog = c.head_seq - c.applied_seq, '[]', ({{holes}})))
), '$.turn', json(iif(held.id IS NULL, NULL, {{turn_json(c.turn_number)}}))) AS json
FROM $1
CROSS JOIN inorder_conversations AS c ON c.id = $1.id
LEFT JOIN inorder_conversations AS held ON c.turn_number IS NOT NULL AND held.id = c.id
LEFT JOIN inorder_turns AS t ON t.conversation = c.id AND t.number = c.turn_number
ORDER BY $1.since, $1.id

-- name: conversation_shown
WITH listed (id, since) AS (SELECT :id, 0)
{{shown_conversations(listed)}};

-- name: conversations_by_id
WITH listed AS MATERIALIZED (
  SELECT id, 0 AS since FROM inorder_conversations AS c
  WHERE id >= max(:lowest, :after_id) AND id <> :after_id AND id <= :highest AND {{in_stream(c.id)}}
    AND (NOT :only_idle OR coalesce(phase, 'sent') = 'sent')
  ORDER BY id LIMIT :limit
)
{{shown_conversations(listed)}};

-- name: conversations_are_few
-- Whether at most :few conversations are in :phases, and whether at most that many are in the range.
SELECT json_array(
  NOT EXISTS (
    SELECT 1 FROM json_each(:phases) AS wanted
    CROSS JOIN inorder_conversations INDEXED BY inorder_conversations_due ON phase = wanted.value
    LIMIT 1 OFFSET :few
  ),
  :lowest <> '' AND NOT EXISTS (
    SELECT 1 FROM inorder_conversations WHERE id BETWEEN :lowest AND :highest LIMIT 1 OFFSET :few
  )
) AS json;

-- part: waiting_since
coalesce(c.waiting_since, c.missing_since, 1 << 53)

-- name: conversations_by_wait
-- Longest waiting first. It sorts all that are in :phases.
WITH listed AS MATERIALIZED (
  SELECT c.id, {{waiting_since}} AS since
  FROM json_each(:phases) AS wanted
  CROSS JOIN inorder_conversations AS c INDEXED BY inorder_conversations_due
    ON c.phase = wanted.value
  WHERE c.id BETWEEN :lowest AND :highest AND {{in_stream(c.id)}}
    AND (since, c.id) > (:after_since, :after_id)
  ORDER BY since, c.id LIMIT :limit
)
{{shown_conversations(listed)}};

-- name: conversations_by_wait_in_range
-- The same list. It sorts all that are in the range of ids.
WITH listed AS MATERIALIZED (
  SELECT c.id, {{waiting_since}} AS since
  FROM inorder_conversations AS c
  WHERE c.id BETWEEN :lowest AND :highest AND {{in_stream(c.id)}}
    AND +c.phase IN (SELECT value FROM json_each(:phases)) AND (since, c.id) > (:after_since, :after_id)
  ORDER BY since, c.id LIMIT :limit
)
{{shown_conversations(listed)}};

-- name: conversations_by_place
-- In the order of the dispatcher's index, so that it sorts only a page from each phase and stream.
WITH listed AS MATERIALIZED (
  SELECT c.id, c.due_at AS since
  FROM json_each(:phases) AS wanted_phase
  CROSS JOIN json_each(:streams) AS wanted_stream
  CROSS JOIN inorder_conversations AS c ON c.id IN (
    SELECT id FROM inorder_conversations INDEXED BY inorder_conversations_due
    WHERE phase = wanted_phase.value AND stream = wanted_stream.value
      AND (due_at, id) > (:after_since, :after_id) AND id BETWEEN :lowest AND :highest
    ORDER BY due_at, id LIMIT :limit
  )
  ORDER BY since, c.id LIMIT :limit
)
{{shown_conversations(listed)}};

-- name: fates_evidence
-- What decides the fates of the seqs :from_seq to :to_seq. Each list stops at :scan entries.
SELECT json_object(
  'start', start_seq,
  'head', head_seq,
  'cursor', applied_seq,
  'erasedThrough', erased_through,
  'skipThrough', skip_through,
  'turn', json(iif(
    turn_number IS NULL, NULL, json_array(turn_from, turn_to, turn_status, turn_replay)
  )),
  'messages', (
    SELECT json_group_array(json_array(seq, fate)) FROM (
      SELECT seq, CASE
        WHEN body IS NULL THEN 'erased'
        WHEN seq > c.applied_seq THEN 'waiting'
        ELSE coalesce(unapplied, 'applied')
      END AS fate
      FROM inorder_messages
      WHERE conversation = c.id AND seq BETWEEN max(:from_seq, c.erased_through + 1) AND :to_seq
      ORDER BY seq LIMIT :scan
    )
  ),
  'gaps', (
    SELECT json_group_array(json_array(from_seq, to_seq)) FROM (
      SELECT from_seq, to_seq FROM inorder_gaps
      WHERE conversation = c.id AND +status <> 'filled' AND to_seq BETWEEN :from_seq AND coalesce((
        SELECT min(to_seq) FROM inorder_gaps WHERE conversation = c.id AND to_seq >= :to_seq
      ), :to_seq)
      ORDER BY to_seq LIMIT :scan
    )
  ),
  'replays', (
    SELECT json_group_array(json_array(from_seq, to_seq)) FROM (
      SELECT from_seq, to_seq FROM inorder_turns INDEXED BY inorder_turns_unsettled
      WHERE status IN ('retrying', 'failed') AND status = 'retrying' AND conversation = c.id
        AND from_seq <= :to_seq AND to_seq >= :from_seq AND replay
      ORDER BY from_seq LIMIT :scan
    )
  )
) AS json
FROM inorder_conversations AS c WHERE id = :id;
