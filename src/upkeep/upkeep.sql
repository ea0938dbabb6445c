-- The canary, lasting conditions and running totals.

-- name: upkeep_read
SELECT json_object(
  'conditions', json(conditions),
  'retentionAfter', retention_after,
  'canary', json_object(
    'awaitedSince', canary_awaited_since, 'seenAt', canary_seen_at, 'roundTrip', canary_ms
  )
) AS json
FROM inorder_upkeep;

-- name: canary_forget
UPDATE inorder_upkeep SET canary_awaited_since = NULL;

-- name: canary_seen
UPDATE inorder_upkeep SET canary_awaited_since = NULL, canary_seen_at = :now, canary_ms = :took;

-- name: canary_sent
UPDATE inorder_upkeep SET canary_awaited_since = coalesce(canary_awaited_since, :now);

-- name: oldest_waiting
SELECT json_array(id, waiting_since) AS json
FROM inorder_conversations INDEXED BY inorder_conversations_due
WHERE phase IS NOT NULL AND waiting_since IS NOT NULL
ORDER BY waiting_since LIMIT 1;

-- name: conditions_guard
INSERT INTO inorder_guard SELECT 1 FROM inorder_upkeep WHERE conditions <> :conditions;

-- name: conditions_save
UPDATE inorder_upkeep SET conditions = :conditions;

-- name: totals_add
INSERT INTO inorder_totals (minute, totals)
SELECT max(:minute, coalesce(last.minute, 0)), (
  SELECT json_group_object(key, value + coalesce(last.totals ->> key, 0)) FROM json_each(:tally)
)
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
