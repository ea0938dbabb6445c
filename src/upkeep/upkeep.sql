-- The canary, lasting conditions and running totals.

-- part: canary
json_object('awaitedSince', canary_awaited_since, 'seenAt', canary_seen_at, 'roundTrip', canary_ms)

-- name: canary_read
SELECT {{canary}} AS json FROM inorder_upkeep;

-- name: upkeep_read
SELECT json_object(
  'conditions', json(conditions),
  'backlogs', json(backlogs),
  'hasUntoldRejects', rejects_alerted < coalesce((SELECT max(id) FROM inorder_rejects), 0),
  'canary', {{canary}}
) AS json
FROM inorder_upkeep;

-- name: canary_forget
UPDATE inorder_upkeep SET canary_awaited_since = NULL;

-- name: canary_seen
UPDATE inorder_upkeep SET canary_awaited_since = NULL, canary_seen_at = :now, canary_ms = :took;

-- name: canary_sent
UPDATE inorder_upkeep SET canary_awaited_since = coalesce(canary_awaited_since, :now);

-- name: backlogs_seen
-- For each of :streams, the first :limit conversations of each phase that any conversation is in.
WITH RECURSIVE phases (phase) AS MATERIALIZED (
  SELECT min(phase) FROM inorder_conversations WHERE phase IS NOT NULL
  UNION ALL
  SELECT (SELECT min(phase) FROM inorder_conversations WHERE phase > phases.phase)
  FROM phases WHERE phases.phase IS NOT NULL
)
SELECT json_object(
  'stream', named.value,
  'is_paused', coalesce(s.paused, 0),
  'held_since', s.held_since,
  'resumed_at', s.resumed_at,
  'groups', (
    SELECT json_group_array(json(longest)) FROM (
      SELECT (
        SELECT json_array(count(*), min(waiting_since), id) FROM (
          SELECT id, waiting_since FROM inorder_conversations
          WHERE phase = phases.phase AND stream = named.value
          ORDER BY due_at LIMIT :limit
        )
      ) AS longest
      FROM phases WHERE phases.phase IS NOT NULL
      UNION ALL
      SELECT json_array(0, c.waiting_since, c.id) FROM inorder_upkeep AS u
      CROSS JOIN inorder_conversations AS c
        ON c.id = u.backlogs ->> ('$."' || named.value || '".overdue') AND c.stream = named.value
    )
  )
) AS json
FROM json_each(:streams) AS named
LEFT JOIN inorder_streams AS s ON s.name = named.value;

-- name: backlog_untold
-- [since, id] of the longest wait that began after :told_through, unless the alert that named the
-- conversation :named still stands.
SELECT json_array(c.waiting_since, c.id) AS json
FROM json_each('["ready","running","retrying","queued","buffering","gap","failed","paused"]') AS phases
CROSS JOIN inorder_conversations AS c ON c.id IN (
  SELECT id FROM inorder_conversations
  WHERE phase = phases.value AND stream = :stream AND due_at > :told_through ORDER BY due_at LIMIT :limit
)
WHERE c.waiting_since > :told_through AND NOT EXISTS (
  SELECT 1 FROM inorder_alerts
  WHERE conversation = :named AND kind = 'backlog' AND acknowledged_at IS NULL AND raised_at > :since
)
ORDER BY c.waiting_since LIMIT 1;

-- name: conditions_guard
INSERT INTO inorder_guard
SELECT 1 FROM inorder_upkeep WHERE conditions <> :conditions OR backlogs <> :backlogs;

-- name: conditions_save
UPDATE inorder_upkeep SET conditions = :conditions, backlogs = :backlogs;

-- name: totals_add
INSERT INTO inorder_totals (minute, totals)
SELECT max(:minute, coalesce(last.minute, 0)), json_patch(coalesce(last.totals, '{}'), (
  SELECT json_group_object(key, value + coalesce(last.totals ->> key, 0)) FROM json_each(:tally)
))
FROM (SELECT 1)
LEFT JOIN inorder_totals AS last ON last.minute = (SELECT max(minute) FROM inorder_totals)
WHERE true
ON CONFLICT DO UPDATE SET totals = excluded.totals;

-- name: totals_before
-- The running totals at the start of each of :minutes.
SELECT coalesce(
  (SELECT totals FROM inorder_totals WHERE minute < wanted.value ORDER BY minute DESC LIMIT 1), '{}'
) AS json
FROM json_each(:minutes) AS wanted;

-- name: totals_prune
-- The last row before the horizon stays: the first period shown is measured from it.
DELETE FROM inorder_totals
WHERE minute < (SELECT max(minute) FROM inorder_totals WHERE minute < :before);
